#include "backend/cpu/runtime/isa.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>

#include "backend/cpu/vector_kernels.hpp"
#include "core/fail.hpp"
#include "core/lifetime.hpp"

namespace weft::detail::cpu {

namespace {

const std::vector<VectorKernels>& available() {
  return immortal([] { return supported_vector_kernels(); });
}

std::int64_t find_instruction_set(std::string_view name) {
  for (std::int64_t index = 0; index < std::ssize(available()); ++index) {
    if (available()[index].name == name) return index;
  }
  fail("WEFT_ISA: \"{}\" is not an instruction set that this machine has: {}.", name,
       fmt::join(instruction_sets(), ", "));
}

std::atomic<std::int64_t>& chosen() {
  return immortal([] {
    const char* name = std::getenv("WEFT_ISA");
    return std::atomic<std::int64_t>(name != nullptr && *name != '\0' ? find_instruction_set(name) : 0);
  });
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const VectorKernels& kernels : available()) names.emplace_back(kernels.name);
  return names;
}

std::int64_t instruction_set_id() { return chosen().load(std::memory_order_relaxed); }

const VectorKernels& vector_kernels() { return available()[instruction_set_id()]; }

std::string instruction_set() { return vector_kernels().name; }

InstructionSetOverride::InstructionSetOverride(const std::string& name)
    : previous_(chosen().exchange(find_instruction_set(name))) {}

InstructionSetOverride::~InstructionSetOverride() { chosen() = previous_; }

}  // namespace weft::detail::cpu
