#pragma once

// Initial value problems dy/dt = f(t, y), where y is any tree. Its parameters are integrated, and the rest rides along.
// `f` is traced once, on placeholders. It may capture tensors, and derivatives reach those, `y0` and `times`.

#include "weft/transform/flat.hpp"

namespace weft {

namespace ode {

struct SolveOptions {
  /// A step is accepted if the root mean square of error / (atol + rtol |y|) is at most 1. Derivatives are held to the
  /// same tolerances. An `rtol` below the dtype's epsilon counts as that.
  double rtol = 1e-6;
  double atol = 1e-8;
  /// Trying more steps between two output times is an error. Reverse mode reserves room for this many.
  std::int64_t max_steps = 4096;
  /// Without it, the first step is estimated from `f`.
  std::optional<double> first_step_size{};
  /// Without it there is no limit, unless the solution starts at rest. Then it is a hundredth of the whole span.
  std::optional<double> max_step_size{};
};

struct Rk4Options {
  /// The number of equal steps from each output time to the next.
  std::int64_t substeps = 1;
};

}  // namespace ode

namespace detail {

/// From the time and the leaves of the state to its slope.
using FlatSlope = std::function<NamedLeaves(const Tensor&, const Leaves&)>;

Leaves integrate(const FlatSlope& f, const NamedLeaves& y0, const Tensor& times, const ode::SolveOptions& options);
Leaves integrate(const FlatSlope& f, const NamedLeaves& y0, const Tensor& times, const ode::Rk4Options& options);

template <class F, class Y, class Options>
Y integrate_tree(const F& f, const Y& y0, const Tensor& times, const Options& options) {
  const auto slope = [&](const Tensor& t, const Leaves& y) {
    return named_leaves(std::invoke(f, t, unflatten(y0, y)));
  };
  return unflatten(y0, integrate(std::cref(slope), named_leaves(y0), times, options));
}

}  // namespace detail

namespace ode {

/// The solution at each of `times`, stacked along a new first axis of every tensor. `times` is a vector that rises or
/// falls, and `y0` is the state at its first element. The method is Tsitouras's 5(4) pair, with steps that adapt to the
/// tolerances and an interpolant of order 4 between them. It is explicit, so it does not suit stiff problems.
template <class F, class Y>
Y solve(const F& f, const Y& y0, const Tensor& times, const SolveOptions& options = {}) {
  return detail::integrate_tree(f, y0, times, options);
}

/// As `solve`, by the classical Runge-Kutta method with fixed steps. Nothing checks the error.
template <class F, class Y>
Y rk4(const F& f, const Y& y0, const Tensor& times, const Rk4Options& options = {}) {
  return detail::integrate_tree(f, y0, times, options);
}

}  // namespace ode

}  // namespace weft
