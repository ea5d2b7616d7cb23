#pragma once

#include <gtest/gtest.h>

#include "support/samples.hpp"

namespace weft::test {

/// A random function with inputs on which rounding cannot move a result by `tolerance`.
struct RandomProgram {
  /// Works on whichever device its inputs are on.
  ManyToMany function;
  /// On the CPU, and often strided.
  Tensors inputs;
  double tolerance = 0;
};

/// The same seed gives the same program.
RandomProgram make_random_program(std::uint64_t seed);

/// The seeds from 0 to `count` - 1, unless the environment chooses others: `WEFT_TEST_SEEDS=500:90000` gives that
/// half-open range, and `WEFT_TEST_SEEDS=731` that one seed.
std::vector<std::uint64_t> program_seeds(std::uint64_t count);

/// Whether the program, jitted on `device`, gives what it gives eagerly on the CPU, when first run and when replayed.
/// A failure lists the program.
testing::AssertionResult jit_matches_eager(const RandomProgram& program, Device device = Device::cpu());

}  // namespace weft::test
