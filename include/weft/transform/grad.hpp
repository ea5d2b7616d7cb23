#pragma once

#include <functional>

#include "weft/tree/flatten.hpp"

namespace weft {

namespace detail {

class Scope;

/// One call of `grad`: it owns the scope in which the function's operations are recorded.
class Differentiation {
 public:
  explicit Differentiation(Leaves leaves);
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;
  ~Differentiation();

  /// What the function is called with.
  const Leaves& variables() const { return variables_; }
  /// Closes the scope, and returns the gradient of `loss` in each variable.
  Leaves backward(const Tensor& loss);

 private:
  std::shared_ptr<Scope> scope_;
  Leaves variables_;
};

/// `x` without its graph, unless an enclosing transform still needs it.
Tensor release_graph(const Tensor& x);

template <class Result>
const Tensor& loss_of(const Result& result) {
  if constexpr (std::same_as<Result, Tensor>) {
    return result;
  } else {
    static_assert(
        requires { std::tuple_size<Result>::value; },
        "grad needs a function that returns a Tensor, or a pair or tuple whose first element is one.");
    return std::get<0>(result);
  }
}

}  // namespace detail

/// A function that gives (f's result, gradient). The gradient is in the first argument, which may be any tree, and
/// has its structure. `f` returns a loss with one element, or a pair or tuple that starts with one.
template <class F = Tensor (*)(const Tensor&)>
auto value_and_grad(F f) {
  return [f = std::move(f)]<class X, class... Rest>(const X& x, const Rest&... rest) {
    detail::Differentiation call(detail::flatten(x));
    auto result = std::invoke(f, detail::unflatten(x, call.variables()), rest...);
    X gradient = detail::unflatten(x, call.backward(detail::loss_of(result)));
    detail::for_each_leaf(result, [](Tensor& leaf) { leaf = detail::release_graph(leaf); });
    return std::pair{std::move(result), std::move(gradient)};
  };
}

/// A function that gives the gradient, or (gradient, rest...) if `f` returns (loss, rest...).
template <class F = Tensor (*)(const Tensor&)>
auto grad(F f) {
  return [both = value_and_grad(std::move(f))](const auto& x, const auto&... rest) {
    auto pair = both(x, rest...);
    if constexpr (std::same_as<decltype(pair.first), Tensor>) {
      return std::move(pair.second);
    } else if constexpr (requires { pair.first.second; }) {
      return std::pair{std::move(pair.second), std::move(pair.first.second)};
    } else {
      return std::apply([&](const Tensor&, auto&... others) { return std::tuple{pair.second, std::move(others)...}; },
                        pair.first);
    }
  };
}

}  // namespace weft
