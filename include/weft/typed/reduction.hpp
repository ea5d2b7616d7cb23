#pragma once

// `sum(x)` reduces every axis, `sum<0, -1>(x)` those two, and `sum<1>(x, typed::keepdims)` leaves a size of 1.

#include "weft/ops/reduction.hpp"
#include "weft/typed/array.hpp"

namespace weft::typed {

struct KeepDims {};
inline constexpr KeepDims keepdims;

/// X has each of `Axes`, and none comes twice.
template <class X, std::int64_t... Axes>
concept HasAxes = Typed<X> && detail::resolved_axes(X::weft_sizes, {Axes...}).is_valid;

#define WEFT_TYPED_REDUCTION(name)                                                                        \
  template <Typed X>                                                                                      \
  auto name(const X& x) {                                                                                 \
    return detail::typed_result<detail::Sizes{}>(weft::name(x.tensor()), x);                              \
  }                                                                                                       \
  template <std::int64_t First, std::int64_t... Rest, HasAxes<First, Rest...> X>                          \
  auto name(const X& x) {                                                                                 \
    constexpr detail::Sizes kSizes = detail::reduced_sizes(X::weft_sizes, {First, Rest...}, false);       \
    return detail::typed_result<kSizes>(weft::name(x.tensor(), {First, Rest...}), x);                     \
  }                                                                                                       \
  template <std::int64_t First, std::int64_t... Rest, HasAxes<First, Rest...> X>                          \
  auto name(const X& x, KeepDims /*keepdims*/) {                                                          \
    constexpr detail::Sizes kSizes = detail::reduced_sizes(X::weft_sizes, {First, Rest...}, true);        \
    return detail::typed_result<kSizes>(weft::name(x.tensor(), {First, Rest...}, {.keepdims = true}), x); \
  }
WEFT_TYPED_REDUCTION(sum)
WEFT_TYPED_REDUCTION(prod)
WEFT_TYPED_REDUCTION(mean)
WEFT_TYPED_REDUCTION(max)
WEFT_TYPED_REDUCTION(min)
WEFT_TYPED_REDUCTION(logsumexp)
#undef WEFT_TYPED_REDUCTION

/// Positions have no derivative, so this gives a Constant.
template <std::int64_t Axis = -1, HasAxes<Axis> X>
auto argmax(const X& x) {
  return detail::typed_result<detail::reduced_sizes(X::weft_sizes, {Axis}, false)>(
      weft::argmax(weft::stop_gradient(x.tensor()), Axis));
}

}  // namespace weft::typed
