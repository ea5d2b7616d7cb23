#pragma once

// Derivatives of a function in its first argument, which may be any tree. Further arguments are passed on. Only its
// parameters have derivatives: those of its other tensors come back as zeros.

#include "weft/transform/flat.hpp"

namespace weft {

namespace detail {

class Scope;

/// One call of a derivative transform: it owns the scope in which the function's operations are recorded.
class Differentiation {
 public:
  /// Without `chosen`, every leaf that can have a derivative becomes a variable.
  explicit Differentiation(Leaves leaves, const Flags& chosen = {});
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;
  ~Differentiation();

  /// What the function is called with.
  const Leaves& variables() const { return variables_; }
  const Scope& scope() const { return *scope_; }
  /// From here on, operations are recorded only for the transforms outside this one. Each pass below does it too.
  void close() const;

  // In these, an undefined derivative is zero.
  Leaves pull_back(Leaves outputs, const Leaves& cotangents) const;
  Leaves push_forward(const Leaves& outputs, const Leaves& tangents) const;

  // These take and give what a user does.
  Leaves gradient(Tensor loss) const;
  Leaves vjp(const Leaves& outputs, const Leaves& cotangents) const;
  Leaves jvp(const Leaves& outputs, const Leaves& tangents) const;

 private:
  std::shared_ptr<Scope> scope_;
  Leaves variables_;
};

/// `x` without its graph, unless an enclosing transform still needs it.
Tensor release_graph(const Tensor& x);

template <class T>
T release_graphs(T tree) {
  return tree_map(release_graph, std::move(tree));
}

/// A Tensor, or one that has its shape in its type.
template <class T>
concept OneTensor = std::same_as<T, Tensor> || requires { typename T::WeftTyped; };

/// The leaves of an argument that a derivative is taken in. An argument that is one tensor always is.
template <class X>
Flags chosen_leaves(const X& x) {
  return OneTensor<X> ? Flags() : trainable_flags(x);
}

template <class Result>
constexpr bool starts_with_loss() {
  if constexpr (requires { requires std::tuple_size<Result>::value > 0; }) {
    return starts_with_loss<std::decay_t<std::tuple_element_t<0, Result>>>();
  } else {
    return OneTensor<Result>;
  }
}

template <class F, class... Args>
constexpr bool returns_loss() {
  if constexpr (std::is_invocable_v<const F&, Args...>) {
    return starts_with_loss<std::decay_t<std::invoke_result_t<const F&, Args...>>>();
  } else {
    return true;  // ArgumentCheck reports this
  }
}

/// As ArgumentCheck, for the function that a gradient is taken of.
template <class F, class... Args>
struct LossCheck {
  static_assert(returns_loss<F, Args...>(),
                "grad needs a function that returns a Tensor, or a pair or tuple whose first element is one. A C++ "
                "number has no derivative, so leave out .item().");
  static constexpr bool kFits = ArgumentCheck<F, Args...>::kFits && returns_loss<F, Args...>();
};

template <class Result>
const Tensor& loss_of(const Result& result) {
  if constexpr (std::same_as<Result, Tensor>) {
    return result;
  } else if constexpr (OneTensor<Result>) {
    return result.tensor();
  } else {
    return loss_of(std::get<0>(result));
  }
}

}  // namespace detail

/// A function that gives (f's result, gradient). The gradient has the structure of the first argument. `f` returns a
/// loss with one element, or a pair or tuple that starts with one.
template <class F = Tensor (*)(const Tensor&)>
auto value_and_grad(F f) {
  return [f = std::move(f)]<class X, class... Rest>(const X& x, const Rest&... rest) {
    if constexpr (detail::LossCheck<F, X, const Rest&...>::kFits) {
      const detail::Differentiation call(detail::flatten(x), detail::chosen_leaves(x));
      auto result = std::invoke(f, detail::unflatten(x, call.variables()), rest...);
      call.close();
      Tensor loss = detail::loss_of(result);
      auto value = detail::release_graphs(std::move(result));
      return std::pair{std::move(value), detail::unflatten(x, call.gradient(std::move(loss)))};
    } else {
      return std::pair{Tensor(), x};
    }
  };
}

/// A function that gives the gradient, or (gradient, rest...) if `f` returns (loss, rest...).
template <class F = Tensor (*)(const Tensor&)>
auto grad(F f) {
  return [both = value_and_grad(std::move(f))](const auto& x, const auto&... rest) {
    auto pair = both(x, rest...);
    if constexpr (detail::OneTensor<decltype(pair.first)>) {
      return std::move(pair.second);
    } else if constexpr (requires { pair.first.second; }) {
      return std::pair{std::move(pair.second), std::move(pair.first.second)};
    } else {
      return std::apply(
          [&](const auto& /*loss*/, auto&... others) { return std::tuple{pair.second, std::move(others)...}; },
          pair.first);
    }
  };
}

/// Forward mode: (f's result, its derivative in the direction `tangent`). The result may be any tree.
template <class F = Tensor (*)(const Tensor&), class X, class... Rest>
auto jvp(const F& f, const X& x, const std::type_identity_t<X>& tangent, const Rest&... rest) {
  if constexpr (detail::ArgumentCheck<F, X, const Rest&...>::kFits) {
    const detail::Leaves tangents = detail::aligned("jvp", detail::named_leaves(x), detail::named_leaves(tangent));
    const detail::Differentiation call(detail::flatten(x), detail::chosen_leaves(x));
    auto result = std::invoke(f, detail::unflatten(x, call.variables()), rest...);
    auto derivative = detail::unflatten(result, call.jvp(detail::flatten(result), tangents));
    return std::pair{detail::release_graphs(std::move(result)), std::move(derivative)};
  } else {
    return std::pair{Tensor(), Tensor()};
  }
}

/// Reverse mode: (f's result, a pullback). The pullback takes a cotangent shaped like the result, and gives one shaped
/// like `x`. It keeps the graph, and may be called any number of times, from any thread.
template <class F = Tensor (*)(const Tensor&), class X, class... Rest>
auto vjp(const F& f, const X& x, const Rest&... rest) {
  const auto call = std::make_shared<const detail::Differentiation>(detail::flatten(x), detail::chosen_leaves(x));
  auto result = std::invoke(f, detail::unflatten(x, call->variables()), rest...);
  call->close();
  auto pullback = [call, like = detail::skeleton(x),
                   outputs = detail::named_leaves(result)](const decltype(result)& cotangent) {
    const detail::Leaves cotangents = detail::aligned("vjp", outputs, detail::named_leaves(cotangent));
    return detail::unflatten(like, call->vjp(outputs.leaves, cotangents));
  };
  return std::pair{detail::release_graphs(std::move(result)), std::move(pullback)};
}

/// The Hessian of the loss `f` at `x`, times `v`, at the cost of a few gradients.
template <class F = Tensor (*)(const Tensor&), class X, class... Rest>
X hvp(F f, const X& x, const std::type_identity_t<X>& v, const Rest&... rest) {
  const auto gradient = [&](const X& at) { return value_and_grad(std::cref(f))(at, rest...).second; };
  return jvp(gradient, x, v).second;
}

}  // namespace weft
