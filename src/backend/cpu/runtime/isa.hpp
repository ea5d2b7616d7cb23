#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::detail::cpu {

/// The instruction sets that kernels were compiled for and this machine has, best first.
std::vector<std::string> instruction_sets();

/// The one that new Plans use.
std::string instruction_set();
/// Changes whenever that does.
std::int64_t instruction_set_id();

/// Makes the whole process prepare its Plans for one instruction set while it lives.
class InstructionSetOverride {
 public:
  explicit InstructionSetOverride(const std::string& name);
  InstructionSetOverride(const InstructionSetOverride&) = delete;
  InstructionSetOverride& operator=(const InstructionSetOverride&) = delete;
  ~InstructionSetOverride();

 private:
  std::int64_t previous_;
};

}  // namespace weft::detail::cpu
