#pragma once

// One step of Tsitouras's pair of orders 5 and 4, and its interpolant.

#include "ode/runge_kutta.hpp"

namespace weft::detail {

struct PathPoint {
  Tensor t;
  Leaves y, slope;
  WEFT_FIELDS(t, y, slope)
};

/// The solution over one step: the cubic that fits both ends, plus `bulge` times u^2 (1 - u)^2.
struct PathSegment {
  PathPoint start, end;
  Leaves bulge;
  WEFT_FIELDS(start, end, bulge)

  /// It is exact at the end.
  Leaves at(const Tensor& t) const;
  /// How far it is from obeying `f` at `t`, on the scale of a step's error. It finds what the stages have missed.
  Leaves defect(const VectorField& f, const Tensor& t) const;
};

struct Tsit5Step {
  Tsit5Step(const VectorField& f, const PathPoint& from, const Tensor& to);

  PathSegment segment;
  /// An estimate, from the method of lower order.
  Leaves error;
};

}  // namespace weft::detail
