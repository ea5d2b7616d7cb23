#pragma once

// Loops and branches that are part of a Program. Each function that they take is traced once, on placeholders, however
// often it then runs. It may capture tensors, and derivatives reach those too.

#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/transform/flat.hpp"

namespace weft {

struct ScanOptions {
  /// Goes from the last slice to the first. Each output keeps the position of its slice.
  bool reverse = false;
};

struct WhileOptions {
  /// Taking more steps is an error. Reverse mode needs this bound.
  std::optional<std::int64_t> max_steps{};
};

namespace detail {

/// From (carries, slices) to (carries, outputs).
using ScanStep = std::function<Leaves(const Leaves&, const Leaves&)>;

/// The first axis that all of `xs` share.
std::int64_t scan_length(std::string_view caller, const NamedLeaves& xs);
Leaves flat_scan(std::string_view caller, const ScanStep& step, const Leaves& init, const Leaves& xs,
                 std::int64_t length, ScanOptions options);
Leaves flat_while(const FlatFunction& condition, const FlatFunction& body, const Leaves& init, WhileOptions options);
Leaves flat_cond(const Tensor& predicate, const FlatFunction& if_true, const FlatFunction& if_false,
                 const Leaves& arguments);

/// The count of a `for_loop`, checked, as an int64 of rank 0.
Tensor loop_count(const Tensor& count);

/// One step of a `for_loop`, on its counter and its state.
template <class F, class State>
std::pair<Tensor, State> counted_step(const F& f, const std::pair<Tensor, State>& now) {
  std::pair<Tensor, State> next{now.first + 1, std::invoke(f, now.first, now.second)};
  require_alike("for_loop: the start value and what a step makes of it must be alike", Signature(now.second),
                Signature(next.second));
  return next;
}

/// As ArgumentCheck, for the step of a scan.
template <class F, class Carry, class Xs>
struct StepCheck {
  static constexpr bool kTakesArguments = ArgumentCheck<F, Carry, Xs>::kFits;
  static constexpr bool kFits = requires { requires std::tuple_size<ResultOf<F, Carry, Xs>>::value == 2; };
  static_assert(kFits || !kTakesArguments,
                "A step of scan must return a pair: the next carry, and its output. "
                "Without an output, return std::tuple<>() in its place, or use foldl_init.");
};

template <class F, class Carry, class Xs>
auto scan(std::string_view caller, const F& f, const Carry& init, const Xs& xs, std::int64_t length,
          ScanOptions options) {
  if constexpr (StepCheck<F, Carry, Xs>::kFits) {
    using Output = std::decay_t<std::tuple_element_t<1, ResultOf<F, Carry, Xs>>>;
    Mould<std::pair<Carry, Output>> result;
    const auto step = [&](const Leaves& carries, const Leaves& slices) {
      auto [next, output] = std::invoke(f, unflatten(init, carries), unflatten(xs, slices));
      std::pair<Carry, Output> both{weft::clone<Carry>(std::move(next)), std::move(output)};
      require_alike(std::string(caller) + ": the start value and what a step makes of it must be alike",
                    Signature(init), Signature(both.first));
      return result.flatten(std::move(both));
    };
    return result.unflatten(flat_scan(caller, std::cref(step), flatten(init), flatten(xs), length, options));
  } else {
    return std::pair{init, Tensor()};
  }
}

}  // namespace detail

/// Calls `f(carry, x)`, which gives (next carry, output), for each slice `x` along the first axis of `xs`. Returns
/// (last carry, stacked outputs). The carry, `xs` and the output may be any trees. The carry keeps its shapes and
/// dtypes.
template <class F, class Carry, class Xs>
  requires(!std::integral<Xs>)
auto scan(const F& f, const Carry& init, const Xs& xs, ScanOptions options = {}) {
  return detail::scan("scan", f, init, xs, detail::scan_length("scan", detail::named_leaves(xs)), options);
}

/// `scan` over nothing: calls `f(carry)` a given number of times.
template <class F, class Carry>
auto scan(const F& f, const Carry& init, std::int64_t steps, ScanOptions options = {}) {
  const auto step = [&](const Carry& carry, std::tuple<> /*nothing*/) { return std::invoke(f, carry); };
  return detail::scan("scan", step, init, std::tuple<>(), steps, options);
}

/// f(...f(f(init, xs[0]), xs[1])..., xs[n - 1]), as a `scan` along the first axis of `xs`.
template <class F, class Xs, class Carry>
Carry foldl_init(const F& f, const Xs& xs, const Carry& init) {
  const auto step = [&](const Carry& carry, const Xs& x) {
    return std::pair{std::invoke(f, carry, x), std::tuple<>()};
  };
  const std::int64_t length = detail::scan_length("foldl_init", detail::named_leaves(xs));
  return detail::scan("foldl_init", step, init, xs, length, {}).first;
}

/// Over a vector it is a plain loop, so the elements may differ in shape.
template <class F, class X, class Carry>
Carry foldl_init(const F& f, const std::vector<X>& xs, Carry init) {
  for (const X& x : xs) init = std::invoke(f, std::as_const(init), x);
  return init;
}

/// Replaces the tree `state` by `body(state)` for as long as `condition(state)`, a bool with one element, holds.
template <class Condition, class Body = Tensor (*)(const Tensor&), class State>
State while_loop(const Condition& condition, const Body& body, const State& init, WhileOptions options = {}) {
  detail::Mould<State> result;
  const auto holds = [&](const detail::Leaves& leaves) {
    return detail::Leaves{std::invoke(condition, detail::unflatten(init, leaves))};
  };
  const auto step = [&](const detail::Leaves& leaves) {
    const State next = std::invoke(body, detail::unflatten(init, leaves));
    detail::require_alike("while_loop: the start value and what a step makes of it must be alike",
                          detail::Signature(init), detail::Signature(next));
    return result.flatten(next);
  };
  return result.unflatten(detail::flat_while(std::cref(holds), std::cref(step), detail::flatten(init), options));
}

/// Replaces the tree `state` by `f(k, state)` for each k from 0 to `count` - 1, which it gets as an int64 tensor.
template <class F, class State>
State for_loop(std::int64_t count, const F& f, const State& init) {
  using Counted = std::pair<Tensor, State>;
  const auto step = [&](const Counted& now, std::tuple<> /*nothing*/) {
    return std::pair{detail::counted_step(f, now), std::tuple<>()};
  };
  return detail::scan("for_loop", step, Counted{zeros({}, DType::i64), init}, std::tuple<>(), count, {}).first.second;
}

/// The same for a count that may be traced. It is a `while_loop`, so reverse mode needs `max_steps`.
template <class F, class State>
State for_loop(const Tensor& count, const F& f, const State& init, WhileOptions options = {}) {
  using Counted = std::pair<Tensor, State>;
  const auto step = [&](const Counted& now) { return detail::counted_step(f, now); };
  const Tensor steps = detail::loop_count(count);
  const auto goes_on = [&](const Counted& now) { return now.first < steps; };
  return while_loop(goes_on, step, Counted{zeros({}, DType::i64), init}, options).second;
}

/// `if_true(args...)` or `if_false(args...)`, as `predicate`, a bool with one element, says. The other does not run.
/// Their results must have the same structure, shapes and dtypes.
template <class IfTrue = Tensor (*)(const Tensor&), class IfFalse = Tensor (*)(const Tensor&), class... Args>
auto cond(const Tensor& predicate, const IfTrue& if_true, const IfFalse& if_false, const Args&... args) {
  if constexpr (detail::ArgumentCheck<IfTrue, const Args&...>::kFits) {
    using Result = detail::ResultOf<IfTrue, Args...>;
    detail::Mould<Result> result;
    std::optional<detail::Signature> first;
    const auto branch = [&](const auto& f) {
      return [&](const detail::Leaves& leaves) {
        Result value = std::apply(f, detail::unflatten(detail::pack(args...), leaves));
        if (first) detail::require_alike("cond: the branches' results must be alike", *first, detail::Signature(value));
        if (!first) first.emplace(value);
        return result.flatten(std::move(value));
      };
    };
    return result.unflatten(
        detail::flat_cond(predicate, branch(if_true), branch(if_false), detail::flatten(detail::pack(args...))));
  } else {
    return Tensor();
  }
}

}  // namespace weft
