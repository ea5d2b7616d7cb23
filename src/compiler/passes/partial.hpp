#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Programs whose first inputs are the same, and seldom change, without the work that depends on those alone.
struct PartialEvaluation {
  /// From those inputs to all that the Programs need of them.
  Program preparation;
  /// Each takes the outputs of the preparation, and then its own other inputs.
  std::vector<Program> rest;
};

PartialEvaluation evaluate_partially(std::vector<Program> programs, int fixed_count);

}  // namespace weft::detail
