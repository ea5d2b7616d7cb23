#pragma once

#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/typed/array.hpp"

namespace weft::typed {

/// The last axis of A is as long as the one before the last of B, or as its only one, and their batch axes broadcast.
template <class A, class B>
concept Multipliable = Typed<A> && Typed<B> && detail::matmul_sizes(A::weft_sizes, B::weft_sizes).is_valid;

template <class A, class B>
  requires Multipliable<A, B>
auto matmul(const A& a, const B& b) {
  constexpr detail::Sizes kSizes = detail::matmul_sizes(A::weft_sizes, B::weft_sizes);
  return detail::typed_result<kSizes>(weft::matmul(a.tensor(), b.tensor()), a, b);
}

/// X can have as many elements as `Sizes`, of which at most one is dynamic.
template <class X, std::int64_t... Sizes>
concept Reshapable = Typed<X> && detail::can_reshape(X::weft_sizes, detail::Sizes{Sizes...});

/// A dynamic size is inferred.
template <std::int64_t... Sizes, class X>
  requires Reshapable<X, Sizes...>
auto reshape(const X& x) {
  return detail::typed_result<detail::Sizes{Sizes...}>(weft::reshape(x.tensor(), {Sizes...}), x);
}

/// Swaps the last two axes.
template <Typed X>
auto transpose(const X& x) {
  return detail::typed_result<detail::transposed_sizes(X::weft_sizes)>(weft::transpose(x.tensor()), x);
}

/// Axis i of the result is the ith of `Order`.
template <std::int64_t... Order, Typed X>
  requires(detail::permuted_sizes(X::weft_sizes, {Order...}).is_valid)
auto permute_dims(const X& x) {
  constexpr detail::Sizes kSizes = detail::permuted_sizes(X::weft_sizes, {Order...});
  return detail::typed_result<kSizes>(weft::permute_dims(x.tensor(), {Order...}), x);
}

}  // namespace weft::typed
