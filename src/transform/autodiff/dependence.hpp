#pragma once

// Which results of a Program depend on which of its inputs.

#include "ir/compound.hpp"
#include "weft/transform/flat.hpp"

namespace weft::detail {

enum class Dependence : std::uint8_t {
  value,       // it differs between the examples of a batch
  derivative,  // it has a derivative
};

/// Whether a derivative passes from a result of `op` to its operand number `input`. With `integers`, those count too.
bool passes_derivative(Op op, const Attributes& attributes, std::size_t input, DType operand, DType result,
                       bool integers = false);

/// What depends on the flagged operands of a loop, after any number of steps.
struct LoopDependence {
  LoopDependence(const LoopDefinition& loop, const Flags& operands, Dependence kind);

  Flags inputs;  // of the body
  Flags results;
  bool limit = false;  // the number of steps
};

/// The results of a compound op that depend on its flagged operands.
Flags dependent_results(Op op, const Attributes& attributes, const Flags& operands, Dependence kind);

}  // namespace weft::detail
