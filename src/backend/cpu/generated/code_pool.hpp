#pragma once

#include <deque>
#include <optional>

#include "codegen/nest/memory.hpp"
#include "platform/executable_memory.hpp"

namespace weft::detail::cpu {

/// The bytes in a vector of generated code. It is 0 where none is generated: on a processor that has no generator, with
/// `WEFT_CODEGEN=off`, and where the system forbids it.
int generated_vector_bytes();

/// Makes the whole process prepare its Plans for the interpreter while it lives.
class InterpreterOverride {
 public:
  InterpreterOverride();
  InterpreterOverride(const InterpreterOverride&) = delete;
  InterpreterOverride& operator=(const InterpreterOverride&) = delete;
  ~InterpreterOverride();
};

class CodePool;

/// One kernel's machine code. It runs once its CodePool is sealed.
class GeneratedFunction {
 public:
  /// `slots` is as in TaskMemory. `arguments` holds the ranges of NestOptions, after the address of
  /// Memory::kPassedSlot.
  void operator()(const std::intptr_t* slots, std::byte* scratch, const std::int64_t* arguments = nullptr) const;

  std::int64_t scratch_bytes = 0;

 private:
  friend CodePool;

  const std::byte* const* start_ = nullptr;  // of its mapping
  std::size_t entry_ = 0;
};

/// All the machine code of one Plan.
class CodePool {
 public:
  /// Adds a function's lines. `ranges` is for NestOptions, and `scratch_bytes` for `add_region`.
  using Writer = std::function<void(Memory& memory, LineId ranges, std::int64_t& scratch_bytes)>;

  explicit CodePool(int vector_bytes) : vector_bytes_(vector_bytes) {}

  int vector_bytes() const { return vector_bytes_; }
  /// `name` is for profilers and dumps.
  GeneratedFunction add(std::string_view name, const Shape& domain, const Writer& write);
  /// Makes the code so far executable.
  void seal();

 private:
  struct Mapping {
    std::optional<ExecutableMemory> memory;
    const std::byte* start = nullptr;
  };

  struct Symbol {
    std::size_t offset;
    std::size_t bytes;
    std::string name;
  };

  int vector_bytes_;
  std::vector<std::byte> bytes_;
  std::vector<Symbol> symbols_;  // only if a profiler wants them
  std::string dump_;
  std::deque<Mapping> mappings_;  // the last is for `bytes_`
};

inline void GeneratedFunction::operator()(const std::intptr_t* slots, std::byte* scratch,
                                          const std::int64_t* arguments) const {
  using Pointer = void (*)(const std::intptr_t*, std::byte*, const std::int64_t*);
  reinterpret_cast<Pointer>(const_cast<std::byte*>(*start_ + entry_))(slots, scratch, arguments);
}

}  // namespace weft::detail::cpu
