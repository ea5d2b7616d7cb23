#pragma once

// A *routine* is one of Weft's own host ops, such as a sort, a factorisation or an FFT. Unlike a user's host op, it
// neither allocates nor throws while it runs, so an Executable may hold it. Every routine takes batches: its operands
// and results may all have one more leading axis, of size 1 in an operand that the examples share.

#include <array>
#include <functional>
#include <optional>

#include "ir/program.hpp"

namespace weft::detail {

struct RoutineSpecs {
  std::vector<Spec> operands;
  std::vector<Spec> results;
};

/// Where the contiguous elements of each operand and result start.
struct RoutineMemory {
  std::array<const std::byte*, 4> operands{};
  std::array<std::byte*, 4> results{};
  std::byte* scratch = nullptr;
};

/// A routine that is ready for one set of Specs. Several threads may run it at once.
struct RoutineKernel {
  std::int64_t scratch_bytes = 0;
  std::function<void(const RoutineMemory&)> run;
};

struct Routine {
  std::function<RoutineKernel(const RoutineSpecs&)> prepare;
  /// The same function in ordinary ops, with no constants, if the operands are small enough for that. May be empty.
  std::function<std::optional<Program>(const RoutineSpecs&)> expand{};
  /// Whether the results after the first may all be given a last axis of size 0, which spares the work of finding them.
  bool has_optional_results = false;
  /// How many last axes it works along. The others are a batch.
  int own_axes = 2;
  /// With its name and its Specs, these say what it computes, so that an export can compute the same.
  std::array<double, 2> settings{};
};

}  // namespace weft::detail
