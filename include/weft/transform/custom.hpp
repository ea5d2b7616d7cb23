#pragma once

// Functions with a derivative of the user's choosing. A rule is written in ordinary ops, so derivatives of higher order
// are those of the rule. It is traced when the function is called, so it sees the variables that it captures as
// they are then.

#include "weft/transform/flat.hpp"

namespace weft {

namespace detail {

/// What a rule may refer to besides its arguments.
enum class RuleReach : std::uint8_t { nothing, globals, captures };

/// One of Weft's own rules, which is linear and refers to nothing that can change.
template <class F>
struct OwnRule : F {};
template <class F>
OwnRule(F) -> OwnRule<F>;

template <class F>
constexpr RuleReach kReachOf = std::is_class_v<F> && !std::is_empty_v<F> ? RuleReach::captures : RuleReach::globals;
template <class F>
constexpr RuleReach kReachOf<OwnRule<F>> = RuleReach::nothing;

/// One call of a function that gets a rule. It starts before the function does.
class CustomCall {
 public:
  /// From (what was saved, cotangents of the results) to cotangents of the arguments.
  using Backward = std::function<Leaves(const Leaves&, const Leaves&)>;
  /// From (arguments, results, tangents of the arguments) to tangents of the results.
  using Forward = std::function<Leaves(const Leaves&, const Leaves&, const Leaves&)>;

  explicit CustomCall(const Leaves& arguments = {});

  /// What the function is called with.
  const Leaves& arguments() const { return arguments_; }

  // Each gives the results again, with the rule attached.
  Leaves with_backward(const Leaves& results, const Leaves& saved, Backward rule, RuleReach reach) const;
  Leaves with_forward(const Leaves& results, Forward rule, RuleReach reach) const;
  Leaves with_recomputation(const Leaves& results) const;

 private:
  Leaves arguments_;
  std::uint64_t start_;
};

/// The leaves of what a rule returned, which is a derivative of the tree `of`. It needs the ties of that tree.
Leaves derivative_leaves(std::string_view caller, const NamedLeaves& of, const NamedLeaves& derivative);

}  // namespace detail

/// A function whose reverse-mode derivative is `backward`. `forward(args...)` gives (result, anything to save), and
/// `backward(saved, cotangent of the result)` gives the cotangent of the argument, or a tuple with one per argument.
/// An undefined Tensor there is zero. Forward mode transposes `backward`, and throws unless that is linear in the
/// cotangent.
template <class Forward, class Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [forward = std::move(forward), backward = std::move(backward)](const auto&... args) {
    const auto packed = detail::pack(args...);
    const detail::CustomCall call(detail::flatten(packed));
    const auto [result, saved] = std::apply(forward, detail::unflatten(packed, call.arguments()));
    const auto rule = [backward, like = detail::skeleton(packed), like_saved = detail::skeleton(saved),
                       like_result = detail::skeleton(result)](const detail::Leaves& kept,
                                                               const detail::Leaves& cotangents) {
      const auto pulled =
          std::invoke(backward, detail::unflatten(like_saved, kept), detail::unflatten(like_result, cotangents));
      return detail::derivative_leaves("custom_vjp", detail::named_leaves(like), detail::named_leaves(pulled));
    };
    return detail::unflatten(
        result, call.with_backward(detail::flatten(result), detail::flatten(saved), rule, detail::kReachOf<Backward>));
  };
}

/// `f`, with the forward-mode derivative `rule(args..., tangents...)`, or `rule(args..., result, tangents...)`. A
/// derivative throws unless the rule is linear in the tangents. Reverse mode transposes it.
template <class F = Tensor (*)(const Tensor&), class Rule>
auto custom_jvp(F f, Rule rule) {
  return [f = std::move(f), rule = std::move(rule)]<class... Args>(const Args&... args) {
    const auto packed = detail::pack(args...);
    const detail::CustomCall call(detail::flatten(packed));
    const auto result = std::apply(f, detail::unflatten(packed, call.arguments()));
    const auto flat = [rule, like = detail::skeleton(packed), like_result = detail::skeleton(result)](
                          const detail::Leaves& values, const detail::Leaves& results, const detail::Leaves& tangents) {
      const auto with = [&](const auto& middle) {
        return std::tuple_cat(detail::unflatten(like, values), middle, detail::unflatten(like, tangents));
      };
      const auto leaves_of = [&](const auto& pushed) {
        return detail::derivative_leaves("custom_jvp", detail::named_leaves(like_result), detail::named_leaves(pushed));
      };
      if constexpr (std::invocable<const Rule&, const Args&..., const Args&...>) {
        return leaves_of(std::apply(rule, with(std::tuple<>())));
      } else {
        return leaves_of(std::apply(rule, with(detail::pack(detail::unflatten(like_result, results)))));
      }
    };
    return detail::unflatten(result, call.with_forward(detail::flatten(result), flat, detail::kReachOf<Rule>));
  };
}

/// `f`, but a derivative computes its intermediate values again and does not keep them. `f` itself is called once.
template <class F = Tensor (*)(const Tensor&)>
auto checkpoint(F f) {
  return [f = std::move(f)](const auto&... args) {
    const detail::CustomCall call;
    const auto result = std::invoke(f, args...);
    return detail::unflatten(result, call.with_recomputation(detail::flatten(result)));
  };
}

}  // namespace weft
