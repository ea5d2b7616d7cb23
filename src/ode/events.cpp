// A first solve, through which no derivative passes, finds the event on a step's interpolant. Its derivatives are those
// of a second solve to that fixed time, followed by the step of length 0 that keeps the event's function at 0: the time
// is the root of that function, and takes the solvers' implicit rule.

#include "weft/ode/events.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "linalg/matrices.hpp"
#include "ode/adaptive.hpp"
#include "ode/pieces.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "solver/implicit.hpp"
#include "transform/batching/vmap.hpp"
#include "transform/trace.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

constexpr const char* kUntil = "ode::solve_until";
constexpr const char* kNotANumber = "ode::solve_until: the event's function gives NaN before it has changed sign.";

/// It has the form of a field, but gives one vector.
VectorField trace_event(const FlatEvent& event, const OdeProblem& problem) {
  const auto values = [&](Leaves inputs) {
    const Tensor t = take_front(inputs, 1)[0];
    const Tensor found = event(t, problem.state(inputs));
    if (!is_floating(found.dtype()) || found.size() == 0)
      fail("{}: the event must give real numbers, which pass through 0, but gives {}. Subtract, and do not compare.",
           kUntil, found.spec());
    return Leaves{flattened(found).to(t.dtype())};
  };
  std::vector<Spec> specs;
  for (ValueId id = 0; id <= std::ssize(problem.start); ++id) specs.push_back((*problem.field.program)[id].spec);
  Trace traced = trace_body(values, specs);
  return {std::make_shared<Program>(std::move(traced.program)), flatten(traced.captures)};
}

/// Becoming NaN counts, since a change of sign may come before that.
Tensor is_crossing(ode::Crossing crossing, const Tensor& before, const Tensor& after) {
  const Tensor falls = before > 0 && after <= 0;
  const Tensor rises = before < 0 && after >= 0;
  return isnan(after) || (crossing == ode::Crossing::either    ? falls || rises
                          : crossing == ode::Crossing::falling ? falls
                                                               : rises);
}

struct EventSearch {
  StepperState state;
  PathSegment segment;  // of the last try
  Tensor found;
  Tensor before, after;  // the two sides of the event
  WEFT_FIELDS(state, segment, found, before, after)
};

class EventFinder {
 public:
  /// All tensors are constants to derivatives.
  EventFinder(const AdaptiveProblem& problem, VectorField event, ode::Crossing crossing)
      : problem_(problem), stepper_(problem), event_(std::move(event)), crossing_(crossing) {
    const PathPoint& origin = stepper_.first().now;
    const Differentiation call(join(Leaves{origin.t}, origin.y));
    Leaves y = call.variables();
    const Tensor t = take_front(y, 1)[0];
    const Leaves values = event_(t, y);
    const auto change = [&](const Tensor& in_time, const Leaves& in_state) {
      return or_zeros(call.push_forward(values, join(Leaves{in_time}, in_state)), values)[0];
    };
    const Tensor rate = change(ones_like(origin.t), origin.slope);
    // Weights that vary keep the terms of an element from cancelling.
    const std::vector<Spec> specs = specs_of(origin.y);
    const Tensor state = packed(origin.y, packing_dtype(specs));
    const Tensor angles = irregular_weights(state.size(), state);
    const Tensor terms =
        abs(change({}, unpacked(state * cos(angles), specs))) + abs(change({}, unpacked(state * sin(angles), specs)));
    const Tensor rounding = 8 * finfo(state.dtype()).eps * terms + abs(rate) * StepSizer::smallest(origin.t);
    first_values_ = release_graph(values[0]);
    const Tensor delay = where(abs(rate) > 0, minimum(4 * rounding / abs(rate), stepper_.first().size.length),
                               StepSizer::smallest(origin.t));
    departures_ = stepper_.moved(origin.t, where(abs(first_values_) <= rounding, delay, 0));
    sides_ = sign(rate) * stepper_.moved(zeros_like(origin.t), ones_like(origin.t));
  }

  /// The event, and the element that changes.
  std::pair<ode::Event<Leaves>, Tensor> run() const {
    const Tensor end = problem_.times[-1];
    const PathPoint& origin = stepper_.first().now;
    const Tensor number = checked_number(!any(isnan(first_values_)), stepper_.checked_start() + 1, kNotANumber);
    const auto try_step = [&](const EventSearch& search, const Tensor& tries) {
      const Stepper::Attempt tried = stepper_.attempt(search.state, number);
      EventSearch next = inspected(tried, search.state);
      const Tensor arrived = next.found || !stepper_.is_before(next.state.now.t, end);
      return std::pair{!arrived && stepper_.checked(tried, number, arrived || tries < problem_.options.max_steps) != 0,
                       next};
    };
    const EventSearch first{
        stepper_.first(), {origin, origin, or_zeros({}, origin.y)}, number == 0, origin.t, origin.t};
    const EventSearch last =
        repeat_while(kUntil, stepper_.is_before(origin.t, end), first, problem_.options.max_steps, try_step);

    const Tensor reference = values_at(last.segment, last.before);
    const auto halve = [&](const std::pair<Tensor, Tensor>& sides, const Tensor& count) {
      const auto& [before, after] = sides;
      const Tensor middle = before + (after - before) / 2;
      const Tensor has_crossed = any(crosses(reference, values_at(last.segment, middle)));
      return std::pair{middle != before && middle != after && count < kMostHalvings,
                       std::pair{where(has_crossed, before, middle), where(has_crossed, middle, after)}};
    };
    const auto [before, after] =
        repeat_while(kUntil, last.found, std::pair{last.before, last.after}, kMostHalvings, halve);
    const Tensor beyond = values_at(last.segment, after);
    const Tensor element = argmax(crosses(reference, beyond).to(DType::i64));
    const Tensor near = nearest_row(values_at(last.segment, before), element), far = nearest_row(beyond, element);
    Tensor passed = checked_number(!last.found || !isnan(far), number, kNotANumber);
    passed = checked_number(!last.found || !stepper_.is_before(before, nearest_row(departures_, element)), passed,
                            "ode::solve_until: events come faster than rounding can tell apart, as a ball's last "
                            "bounces do. Let the motion come to rest before that.");
    const Tensor time = where(last.found && passed != 0, before, end);
    // The state is put on the event's surface, more closely than a time can say.
    const Tensor share = finite_or_zero(where(last.found, near / (near - far), 0));
    Leaves y = state_at(last.segment, time);
    const Leaves next = state_at(last.segment, after);
    for (std::size_t leaf = 0; leaf < y.size(); ++leaf) y[leaf] += scaled_by(share, next[leaf] - y[leaf]);
    return {{time, y, last.found && passed != 0}, element};
  }

 private:
  static constexpr std::int64_t kIntervals = 4;
  static constexpr std::int64_t kMostHalvings = 100;

  /// It is exact at both ends, so that two steps agree where they meet.
  static Leaves state_at(const PathSegment& segment, const Tensor& t) {
    const Leaves inside = segment.at(t);
    Leaves y;
    for (const Tensor& x : segment.start.y)
      y.push_back(refined(inside[y.size()], where(t == segment.start.t, x, inside[y.size()])));
    return y;
  }
  /// An element that starts at 0, but for rounding, counts as being on the side that it is heading for.
  Tensor values_at(const PathSegment& segment, const Tensor& t) const {
    const Tensor values = event_(t, state_at(segment, t))[0];
    return where(stepper_.is_before(t, departures_), sides_ * finfo(t.dtype()).smallest_normal, values);
  }
  Tensor crosses(const Tensor& before, const Tensor& after) const { return is_crossing(crossing_, before, after); }

  /// Looks at a few times of the step. Between two of them the function may dip through 0 and come back, which its
  /// slopes give away. The step is then tried again, up to the bottom of the dip.
  EventSearch inspected(const Stepper::Attempt& tried, const StepperState& state) const {
    const PathSegment& segment = tried.segment;
    const Tensor &from = segment.start.t, &to = segment.end.t;
    const Tensor places = iota({kIntervals + 1}, from.dtype(), from);
    const Tensor times = where(places == kIntervals, to, from + (to - from) * places / kIntervals);
    const auto with_slopes = [&](const Leaves& t) {
      const Differentiation call(t);
      const Leaves values{values_at(segment, call.variables()[0])};
      return join(values, or_zeros(call.push_forward(values, {ones_like(t[0])}), values));
    };
    const Leaves found = map_batch(with_slopes, {{times, true}}, kIntervals + 1);
    const auto early = [](const Tensor& x) { return slice(x, 0, 0, -1); };
    const auto late = [](const Tensor& x) { return slice(x, 0, 1, kIntervals + 1); };
    const Tensor first = early(found[0]);
    const Tensor has_crossed = any(crosses(first, late(found[0])), 1);

    const Tensor widths = expand_dims(late(times) - early(times), 1);
    const Tensor leaving = early(found[1]) * widths;
    const Tensor arriving = late(found[1]) * widths;
    const Tensor share = leaving / (leaving - arriving);
    const Tensor bottom = expand_dims(early(times), 1) + share * widths;
    // Lines from the two ends meet below a convex dip.
    const Tensor meeting = (late(found[0]) - arriving - first) / (leaving - arriving);
    const Tensor dips = sign(first) == sign(late(found[0])) && sign(leaving) == -sign(first) &&
                        sign(arriving) == sign(first) && sign(first + leaving * meeting) != sign(first) &&
                        share > 0.01 && share < 0.99;
    const Tensor shorter = min(where(dips, abs(bottom - from), INFINITY), 1);
    const Tensor interval = argmax((has_crossed || isfinite(shorter)).to(DType::i64));
    const Tensor length = nearest_row(shorter, interval);
    const Tensor retries = tried.is_accepted && isfinite(length) && length > 4 * StepSizer::smallest(to);
    const Tensor crossed = argmax(has_crossed.to(DType::i64));
    return {either(retries, StepperState{state.now, StepSize::of(length)}, tried.next), segment,
            tried.is_accepted && !retries && any(has_crossed), nearest_row(times, crossed),
            nearest_row(times, crossed + 1)};
  }

  const AdaptiveProblem& problem_;
  Stepper stepper_;
  VectorField event_;
  ode::Crossing crossing_;
  // For each element: its value at the start, the time by which it has left 0, and the side that it leaves for.
  Tensor first_values_, departures_, sides_;
};

ode::Event<Leaves> find_event(const FlatSlope& f, const FlatEvent& user_event, const NamedLeaves& y0,
                              const Tensor& times, const ode::SolveOptions& options, ode::Crossing crossing) {
  const OdeProblem given(kUntil, f, y0, times);
  const AdaptiveProblem problem = prepare_adaptive(given, options);
  const VectorField event = trace_event(user_event, given);
  const AdaptiveProblem constant{problem.field.with(held_constant(problem.field.captures)),
                                 held_constant(problem.start), without_gradient(problem.times), problem.options};
  const std::pair located = EventFinder(constant, event.with(held_constant(event.captures)), crossing).run();
  const ode::Event<Leaves>& found = located.first;

  Leaves y = found.state;
  if (std::ranges::any_of(join(problem.start, problem.field.captures, Leaves{problem.times}), may_be_differentiated)) {
    const Leaves start =
        is_recorded(times) ? retimed(problem.field, problem.start, problem.times[0], constant.times[0]) : problem.start;
    const Leaves path =
        solve_adaptive({problem.field, start, stack({constant.times[0], found.time}), problem.options}, false);
    for (std::size_t leaf = 0; leaf < y.size(); ++leaf) y[leaf] = refined(path[leaf][1], y[leaf]);
  }
  const auto on_surface = [&](const Tensor& time) {
    const Tensor t = time[0];
    const Tensor value = nearest_row(event(t, retimed(problem.field, y, found.time, t))[0], located.second);
    return expand_dims(where(found.found, value, t - problem.times[-1]), 0);
  };
  const Tensor root = expand_dims(found.time, 0);
  const Tensor time = ImplicitRule{.caller = kUntil, .plan = SystemPlan()}.attach(
      VectorFunction::trace(on_surface, root.spec()), root, full({}, true))[0];
  return {time, given.state(retimed(problem.field, y, found.time, time)), found.found};
}

}  // namespace

ode::Event<Leaves> integrate_until(const FlatSlope& f, const FlatEvent& event, const NamedLeaves& y0,
                                   const Tensor& times, const ode::SolveOptions& given, ode::Crossing crossing) {
  if (times.shape() != Shape{2})
    fail("{}: the times must be the start and the latest end, but are {}.", kUntil, times.spec());
  if (!given.jumps) return find_event(f, event, y0, times, given, crossing);
  ode::SolveOptions options = given;
  const Timeline line(checked_times(kUntil, y0, times));
  const Leaves bounds = line.bounds_between(std::exchange(options.jumps, {}).value_or(Tensor()));
  const ode::Event<Leaves> none{line.times()[0], y0.leaves, full({}, false)};
  const FlatSlope named_event = [&](const Tensor& t, const Leaves& y) { return named_leaves(event(t, y)); };
  const auto search_piece = [&](const LoopLeaves& in) {
    const ode::Event<Leaves> so_far = unflatten(none, in.carries);
    const Tensor last = where(so_far.found, so_far.time, line.within(in.scanned[1], line.times()[0], line.times()[1]));
    const Tensor& jump = in.scanned[0];
    const FlatSlope slope = line.between(f, jump, in.scanned[1]);
    const auto event_between = [&](const Tensor& from, const Tensor& to) {
      return [one_sided = line.between(named_event, from, to)](const Tensor& t, const Leaves& y) {
        return one_sided(t, y).leaves[0];
      };
    };
    const FlatEvent own_event = event_between(jump, in.scanned[1]);
    const Tensor span = stack({so_far.time, last});
    const NamedLeaves start = with_leaves(y0, so_far.state);
    const ode::Event<Leaves> next = find_event(slope, own_event, start, span, options, crossing);

    // The jump itself may take the event's function, or a constrained state, through 0.
    ode::Event<Leaves> at_jump{so_far.time, so_far.state, full({}, true)};
    if (options.mass) {
      const OdeProblem problem(kUntil, slope, start, span);
      at_jump.state = problem.state(prepare_adaptive(problem, options).start);
    }
    const Tensor before = event_between(line.times()[0], jump)(so_far.time, so_far.state);
    const Tensor is_at_jump = jump == so_far.time && jump != line.times()[0] &&
                              any(is_crossing(crossing, before, own_event(so_far.time, at_jump.state)));
    return flatten(either(so_far.found, so_far, either(is_at_jump, at_jump, next)));
  };
  return unflatten(none, run_loop(loop_kind(kUntil, bounds[0].size()), {flatten(none), bounds}, search_piece));
}

Leaves integrate_with_events(const FlatSlope& f, const FlatEvent& event, const FlatSlope& reset, const NamedLeaves& y0,
                             const Tensor& times, const ode::SolveOptions& options, const ode::EventOptions& events) {
  constexpr const char* kName = "ode::solve_with_events";
  if (events.max_events < 0) fail("{}: max_events must not be negative, but is {}.", kName, events.max_events);
  const Timeline line(checked_times(kName, y0, times));
  struct Progress {
    Tensor t;
    Leaves y, path;
    WEFT_FIELDS(t, y, path)
  };
  const auto to_next_event = [&](const Progress& now, const Tensor& count) {
    const NamedLeaves start = with_leaves(y0, now.y);
    const auto [time, state, found] =
        integrate_until(f, event, start, stack({now.t, line.times()[-1]}), options, events.crossing);
    const Leaves piece = integrate(f, start, line.within(line.times(), now.t, time), options);
    Leaves y = aligned(fmt::format("{}: the state and what the reset makes of it must be alike", kName), y0,
                       reset(time, state));
    for (std::size_t leaf = 0; leaf < y.size(); ++leaf) {
      if (y[leaf].shape() != state[leaf].shape() || y[leaf].dtype() != state[leaf].dtype())
        fail("{}: the state has a {}, but the reset makes it a {}.", kName, state[leaf].spec(), y[leaf].spec());
    }
    const Tensor passed =
        checked_number(!found || count <= events.max_events, count,
                       "ode::solve_with_events: there are more than max_events = {1} events. Raise it, unless they "
                       "come ever faster, as a ball's bounces do. Then let the reset bring the motion to rest.",
                       events.max_events);
    return std::pair{found && passed != 0, Progress{time, y, line.spliced(now.path, piece, now.t, count == 1)}};
  };
  const Progress first{line.times()[0], y0.leaves, line.first_path(y0.leaves)};
  return repeat_while(kName, full({}, true), first, events.max_events + 1, to_next_event).path;
}

}  // namespace weft::detail
