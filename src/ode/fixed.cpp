// A loop over the intervals between output times, around a loop over the steps of each.

#include "core/fail.hpp"
#include "ode/runge_kutta.hpp"
#include "ops/building.hpp"
#include "transform/control/loop.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

Leaves integrate(const FlatSlope& f, const NamedLeaves& y0, const Tensor& times, const ode::Rk4Options& options) {
  const std::int64_t count = options.substeps;
  if (count < 1) fail("ode::rk4: substeps must be at least 1, but is {}.", count);
  const OdeProblem problem("ode::rk4", f, y0, times);
  const auto starts_and_ends = [](const Tensor& t) { return Leaves{slice(t, 0, 0, -1), slice(t, 0, 1, t.size())}; };

  const Tableau classical{{0.5, {0.5}}, {0.5, {0, 0.5}}, {1, {0, 0, 1}}, {1, {1. / 6, 1. / 3, 1. / 3, 1. / 6}}};
  const auto step = [&](const LoopLeaves& in) {
    const Tensor& from = in.scanned[0];
    return RungeKuttaStep(classical, problem.field, from, in.scanned[1], in.carries, problem.field(from, in.carries))
        .end();
  };
  const auto interval = [&](const LoopLeaves& in) {
    const Tensor &from = in.scanned[0], &to = in.scanned[1];
    const Tensor position = iota({count + 1}, DType::i64, from);
    const Tensor grid = where(position == count, to, from + position.to(from.dtype()) * ((to - from) / count));
    const Leaves y = run_loop(loop_kind("ode::rk4", count), {in.carries, starts_and_ends(grid)}, step);
    return join(y, y);
  };
  Leaves path =
      run_loop(loop_kind("ode::rk4", times.size() - 1), {problem.start, starts_and_ends(problem.times)}, interval);
  take_front(path, problem.start.size());
  for (std::size_t leaf = 0; leaf < path.size(); ++leaf) {
    path[leaf] = concat({expand_dims(problem.start[leaf], 0), path[leaf]});
  }
  return problem.solution(std::move(path));
}

}  // namespace weft::detail
