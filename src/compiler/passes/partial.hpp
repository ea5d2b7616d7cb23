#pragma once

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Splits Programs that share their first inputs, such as a model's weights. The work that depends only on those
/// *fixed* inputs is done once, in a preparation, and the rest at each call.
struct PartialEvaluation {
  /// Takes the fixed inputs, and returns every value that the Programs need from them.
  Program preparation;
  /// Each takes the outputs of the preparation, and then its own other inputs.
  std::vector<Program> rest;
};

PartialEvaluation evaluate_partially(std::vector<Program> programs, int fixed_count, const Target& target);

}  // namespace weft::detail
