#pragma once

#include "support/random_program.hpp"

namespace weft::test {

/// A small simulation of nested loops and branches, under `vmap` and often a derivative. Its two inputs are contiguous.
RandomProgram make_random_simulation(std::uint64_t seed);

}  // namespace weft::test
