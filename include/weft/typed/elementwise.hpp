#pragma once

#include "weft/ops/activation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/typed/array.hpp"

namespace weft::typed {

/// Any function of Tensors, on typed ones. Its result must have the sizes `Sizes`, which is checked when it runs.
template <std::int64_t... Sizes, class F = Tensor (*)(const Tensor&), Typed... Operands>
auto map_to(F f, const Operands&... operands) {
  return detail::typed_result<detail::Sizes{Sizes...}>(f(operands.tensor()...), operands...);
}

/// The same, for a function that keeps the shape.
template <class F = Tensor (*)(const Tensor&), Typed X>
X map(F f, const X& x) {
  return detail::typed_result<X::weft_sizes>(f(x.tensor()), x);
}

/// NumPy's rule: counting from the last axis, the sizes are equal, or one of them is 1.
template <class A, class B>
concept Broadcastable = Typed<A> && Typed<B> && detail::broadcast_sizes(A::weft_sizes, B::weft_sizes).is_valid;

// Each takes two typed tensors that broadcast, or one and a C++ number.
#define WEFT_TYPED_BINARY(name)                                                             \
  template <class A, class B>                                                               \
    requires Broadcastable<A, B>                                                            \
  auto name(const A& a, const B& b) {                                                       \
    constexpr detail::Sizes kSizes = detail::broadcast_sizes(A::weft_sizes, B::weft_sizes); \
    return detail::typed_result<kSizes>(weft::name(a.tensor(), b.tensor()), a, b);          \
  }                                                                                         \
  template <Typed A>                                                                        \
  A name(const A& a, Element auto b) {                                                      \
    return detail::typed_result<A::weft_sizes>(weft::name(a.tensor(), b), a);               \
  }                                                                                         \
  template <Typed B>                                                                        \
  B name(Element auto a, const B& b) {                                                      \
    return detail::typed_result<B::weft_sizes>(weft::name(a, b.tensor()), b);               \
  }
WEFT_TYPED_BINARY(operator+)
WEFT_TYPED_BINARY(operator-)
WEFT_TYPED_BINARY(operator*)
WEFT_TYPED_BINARY(operator/)
WEFT_TYPED_BINARY(pow)
WEFT_TYPED_BINARY(maximum)
WEFT_TYPED_BINARY(minimum)
#undef WEFT_TYPED_BINARY

#define WEFT_TYPED_UNARY(name)                                             \
  template <Typed X>                                                       \
  X name(const X& x) {                                                     \
    return detail::typed_result<X::weft_sizes>(weft::name(x.tensor()), x); \
  }
WEFT_TYPED_UNARY(operator-)
WEFT_TYPED_UNARY(abs)
WEFT_TYPED_UNARY(square)
WEFT_TYPED_UNARY(sqrt)
WEFT_TYPED_UNARY(exp)
WEFT_TYPED_UNARY(log)
WEFT_TYPED_UNARY(sin)
WEFT_TYPED_UNARY(cos)
WEFT_TYPED_UNARY(tanh)
WEFT_TYPED_UNARY(sigmoid)
WEFT_TYPED_UNARY(softplus)
WEFT_TYPED_UNARY(relu)
WEFT_TYPED_UNARY(leaky_relu)
WEFT_TYPED_UNARY(elu)
WEFT_TYPED_UNARY(silu)
WEFT_TYPED_UNARY(gelu)
#undef WEFT_TYPED_UNARY

template <std::int64_t Axis = -1, Typed X>
  requires(X::weft_sizes.has_axis(Axis))
X softmax(const X& x) {
  return detail::typed_result<X::weft_sizes>(weft::softmax(x.tensor(), Axis), x);
}

template <std::int64_t Axis = -1, Typed X>
  requires(X::weft_sizes.has_axis(Axis))
X log_softmax(const X& x) {
  return detail::typed_result<X::weft_sizes>(weft::log_softmax(x.tensor(), Axis), x);
}

}  // namespace weft::typed
