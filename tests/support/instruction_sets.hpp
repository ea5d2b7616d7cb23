#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "backend/cpu/runtime/isa.hpp"

namespace weft::test {

/// Runs `check` under each instruction set that this CPU has. A function must be jitted inside `check` to follow it.
inline void for_each_instruction_set(const std::function<void()>& check) {
  for (const std::string& name : detail::cpu::instruction_sets()) {
    SCOPED_TRACE(name);
    const detail::cpu::InstructionSetOverride chosen(name);
    check();
  }
}

}  // namespace weft::test
