#pragma once

// An initial value problem, checked, and reduced to the leaves that move.

#include "core/program.hpp"
#include "weft/ode/solve.hpp"

namespace weft::detail {

/// A traced f(t, y). What it captured is explicit, so that a derivative rule can call it on other tensors.
struct VectorField {
  std::shared_ptr<const Program> program;
  Leaves captures;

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
  /// 1, or -1 if the times fall.
  Tensor direction;

 private:
  Leaves all_;
  Flags moves_;
};

}  // namespace weft::detail
