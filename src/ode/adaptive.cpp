// A loop over the output times, around a loop that tries steps until one has passed that time. The output is
// interpolated in that step.
//
// No derivative passes through a try, which may overflow. Its results have a rule instead, which takes the step again,
// with length 0 if it was rejected. A rule runs only in a derivative, and needs only the state that the step began at.
//
// The loops hold the times constant, since an interpolant's higher derivatives are poor. The start and each output get
// their derivatives in time from a step of length t - stop_gradient(t), which is exact up to the method's order.

#include "core/lifetime.hpp"
#include "ode/step_size.hpp"
#include "ops/building.hpp"
#include "tensor/compound.hpp"
#include "transform/custom.hpp"
#include "transform/loop.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::detail {

namespace {

constexpr const char* kSolve = "ode::solve";

/// Tsitouras, "Runge-Kutta pairs of order 5(4) satisfying only the first column simplifying assumption", 2011.
struct Tsit5 {
  Tableau stages{
      {0.161, {0.161}},
      {0.327, {-0.008480655492356989, 0.335480655492357}},
      {0.9, {2.8971530571054935, -6.359448489975075, 4.3622954328695815}},
      {0.9800255409045097, {5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525}},
      {1, {5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401, -0.028269050394068383}},
      {1, {0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742, -3.290069515436081, 2.324710524099774}},
  };
  StageWeights error{-0.001780011052225777, -0.0008164344596567469, 0.007880878010261995, -0.1447110071732629,
                     0.5823571654525552,    -0.45808210592918697,   0.015151515151515152};
  /// The interpolant is the cubic that fits the values and slopes at both ends, plus this times u^2 (1 - u)^2.
  StageWeights bulge{-1.0530884977290216, 0.1017, 2.490627285651253, -16.548102889244902, 47.37952196281928,
                     -34.87065786149661,  2.5};
};

const Tsit5& tsit5() {
  return immortal([] { return Tsit5(); });
}

struct PathPoint {
  Tensor t;
  Leaves y, slope;
  WEFT_FIELDS(t, y, slope)
};

/// What both loops carry. `before` and `bulge` are those of the last try, which between outputs is an accepted one.
struct SolverState {
  PathPoint now, before;
  Leaves bulge;
  Tensor step_size;
  WEFT_FIELDS(now, before, bulge, step_size)
};

/// `values`, with the derivatives of `again(f, from, to)`.
Leaves with_rule(const Leaves& values, Leaves (*again)(const VectorField&, const PathPoint&, const Tensor&),
                 const VectorField& f, const PathPoint& from, const Tensor& to) {
  const std::tuple arguments{f.captures, from, to};
  Leaves operands = flatten(arguments);
  const auto rule = std::make_shared<CustomRule>();
  rule->name = kSolve;
  rule->results = specs_of(values);
  rule->kind = CustomRule::Kind::recompute;
  rule->argument_count = rule->dependency_count = operands.size();
  rule->function = [again, program = f.program, mould = skeleton(arguments)](const Leaves& leaves) {
    const auto [captures, start, end] = unflatten(mould, leaves);
    return again({program, captures}, start, end);
  };
  for (const Tensor& value : values) operands.push_back(without_gradient(value));
  return apply_compound(Op::custom, rule, operands);
}

RungeKuttaStep tsit5_step(const VectorField& f, const PathPoint& from, const Tensor& to) {
  return {tsit5().stages, f, from.t, to, from.y, from.slope};
}

Leaves kept_of(const RungeKuttaStep& step) { return join(step.end(), step.end_slope(), step.increment(tsit5().bulge)); }

/// `y`, moved from one time to another of the same value.
Leaves retimed(const VectorField& f, const Leaves& y, const Tensor& from, const Tensor& to) {
  const auto again = [](const VectorField& field, const PathPoint& start, const Tensor& end) {
    return tsit5_step(field, {start.t, start.y, field(start.t, start.y)}, end).end();
  };
  return with_rule(y, again, f, {from, y, {}}, to);
}

Leaves interpolate(const SolverState& state, const Tensor& t) {
  const auto& [now, before, bulge, step_size] = state;
  // u runs back from the end of the step, so that an output there is exact.
  const Tensor length = before.t - now.t;
  const Tensor u = where(t == now.t, 0, (t - now.t) / length);
  Leaves y = now.y;
  for (std::size_t leaf = 0; leaf < y.size(); ++leaf) {
    const Tensor chord = before.y[leaf] - now.y[leaf];
    const Tensor near = scaled_by(length, now.slope[leaf]) - chord;
    const Tensor far = chord - scaled_by(length, before.slope[leaf]);
    const Tensor bend = near + scaled_by(u, far - near + scaled_by(1 - u, bulge[leaf]));
    y[leaf] += scaled_by(u, chord + scaled_by(1 - u, bend));
  }
  return y;
}

/// `number`, which must be used for the check to run.
Tensor checked(const Tensor& holds, const Tensor& number, const char* message, std::int64_t limit = 0) {
  return apply(Op::require, {}, DType::i64, {holds, number}, {.start = limit, .message = message});
}

class AdaptiveSolver {
 public:
  AdaptiveSolver(const OdeProblem& problem, const ode::SolveOptions& options, bool times_vary)
      : problem_(problem),
        times_vary_(times_vary),
        max_steps_(options.max_steps),
        end_(without_gradient(problem.times[-1])),
        start_(starting_point()),
        sizer_(options, problem.field, start_.t, end_ - start_.t, start_.y, start_.slope) {}

  Leaves run() const {
    const SolverState first{start_, start_, or_zeros({}, start_.y), sizer_.first()};
    // The first carry is the number of the output.
    const Tensor zero = checked(all_finite(start_), zeros({}, DType::i64),
                                "ode::solve: y0, or the slope that f gives there, holds a NaN or an infinity.");
    const Leaves carries = join(Leaves{zero}, flatten(first));
    Leaves path = run_loop(loop_kind(kSolve, problem_.times.size()), {carries, {problem_.times}}, [&](LoopLeaves in) {
      const Tensor number = take_front(in.carries, 1)[0];
      const Tensor t = without_gradient(in.scanned[0]);
      const SolverState state = advance(unflatten(first, in.carries), t, number);
      const Leaves y = interpolate(state, t);
      return join(Leaves{number + 1}, flatten(state), times_vary_ ? retimed(problem_.field, y, t, in.scanned[0]) : y);
    });
    take_front(path, carries.size());
    return path;
  }

 private:
  PathPoint starting_point() const {
    const Tensor t = without_gradient(problem_.times[0]);
    const Leaves y = times_vary_ ? retimed(problem_.field, problem_.start, problem_.times[0], t) : problem_.start;
    return {t, y, problem_.field(t, y)};
  }

  Tensor is_before(const Tensor& a, const Tensor& b) const { return a * problem_.direction < b * problem_.direction; }

  SolverState advance(const SolverState& start, const Tensor& target, const Tensor& number) const {
    const Leaves carries = join(Leaves{is_before(start.now.t, target), zeros({}, DType::i64)}, flatten(start));
    Leaves last = run_loop(loop_kind(kSolve, max_steps_, Limit::condition), {carries}, [&](LoopLeaves in) {
      const Tensor tries = take_front(in.carries, 2)[1] + 1;
      const auto [state, ratio] = try_step(unflatten(start, in.carries));
      const Tensor arrived = !is_before(state.now.t, target);
      const Tensor can_step = arrived || state.step_size >= StepSizer::smallest(state.now.t);
      // Each check passes the number on, so the first that fails is reported. One that fails gives 0, which ends the
      // loop, and no step is taken towards output 0.
      Tensor passed =
          checked(can_step || isfinite(ratio), number,
                  "ode::solve: on the way to times[{0}], even the smallest step gives a NaN or an infinity. "
                  "The solution blows up there, or leaves the domain of f.");
      passed = checked(can_step, passed,
                       "ode::solve: on the way to times[{0}], the step size fell below the precision of the time. The "
                       "solution may blow up there. If not, use float64 or times nearer 0, or loosen the tolerances.");
      passed = checked(arrived || tries < max_steps_, passed,
                       "ode::solve: times[{0}] is not reached in max_steps = {1} steps from the time before it. Raise "
                       "max_steps, or loosen the tolerances. A stiff problem needs an implicit solver.",
                       max_steps_);
      return join(Leaves{!arrived && passed != 0, tries}, flatten(state));
    });
    take_front(last, 2);
    return unflatten(start, last);
  }

  /// (the next state, the ratio of the error to the tolerance).
  std::pair<SolverState, Tensor> try_step(const SolverState& state) const {
    const PathPoint& now = state.now;
    const Tensor reach = now.t + problem_.direction * state.step_size;
    const Tensor to = where(is_before(reach, end_), reach, end_);
    const RungeKuttaStep step = tsit5_step(problem_.field, now, to);
    const Tensor ratio = sizer_.error_ratio(step.increment(tsit5().error), now.y, step.end()).to(to.dtype());
    const Tensor is_accepted = ratio <= 1;
    const Tensor t = where(is_accepted, to, now.t);

    const auto again = [](const VectorField& f, const PathPoint& from, const Tensor& end) {
      return kept_of(tsit5_step(f, from, end));
    };
    Leaves kept = with_rule(kept_of(step), again, problem_.field, now, t);
    PathPoint next{t, take_front(kept, now.y.size()), take_front(kept, now.y.size())};
    for (std::size_t leaf = 0; leaf < now.y.size(); ++leaf) {
      next.y[leaf] = where(is_accepted, next.y[leaf], now.y[leaf]);
      next.slope[leaf] = where(is_accepted, next.slope[leaf], now.slope[leaf]);
    }
    return {{next, now, kept, sizer_.next(abs(to - now.t), ratio)}, ratio};
  }

  const OdeProblem& problem_;
  bool times_vary_;
  std::int64_t max_steps_;
  Tensor end_;
  PathPoint start_;
  StepSizer sizer_;
};

}  // namespace

Leaves integrate(const FlatSlope& f, const NamedLeaves& y0, const Tensor& times, const ode::SolveOptions& options) {
  const OdeProblem problem(kSolve, f, y0, times);
  const bool times_vary = is_recorded(times) && node_of(times).op != Op::stop_gradient;
  return problem.solution(AdaptiveSolver(problem, options, times_vary).run());
}

}  // namespace weft::detail
