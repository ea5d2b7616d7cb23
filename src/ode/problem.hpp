#pragma once

// An initial value problem, checked, and reduced to the leaves that move.

#include "ir/program.hpp"
#include "weft/ode/solve.hpp"

namespace weft::detail {

/// A traced f(t, y). What it captured is explicit, so that a derivative rule can call it on other tensors.
struct VectorField {
  std::shared_ptr<const Program> program;
  Leaves captures;
  /// The state's leaves are this many equal blocks, which must each meet the tolerances: a solution and its tangents.
  std::size_t blocks = 1;
  /// Whether it reads the time, keeps a clock or has a jump, and so may change between two stages of a step that do not
  /// show it.
  bool may_pulse = false;

  VectorField with(Leaves other_captures) const { return {program, std::move(other_captures), blocks, may_pulse}; }
  Leaves operator()(const Tensor& t, const Leaves& y) const;
};

class OdeProblem {
 public:
  OdeProblem(std::string_view caller, const FlatSlope& f, const NamedLeaves& y0, const Tensor& output_times);

  /// The user's leaves, given the path of those that move.
  Leaves solution(Leaves path) const;

  VectorField field;
  Leaves start;
  /// At least as precise as the state. Using them checks their order.
  Tensor times;

 private:
  Leaves all_;
  Flags moves_;
};

}  // namespace weft::detail
