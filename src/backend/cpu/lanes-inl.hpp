// What the vector kernels share. The guard lets Highway include this once per instruction set.
#if defined(WEFT_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_LANES_INL
#undef WEFT_LANES_INL
#else
#define WEFT_LANES_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "backend/cpu/vector_kernels.hpp"

#undef WEFT_UNROLL
#define WEFT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}

// The first `count` lanes. No memory past them is touched, and the other lanes load as zero.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
template <class T>
HWY_INLINE Vector<T> load_first(const T* from, int64_t count) {
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
}
#else
template <class T>
HWY_INLINE Vector<T> load_first(const T* from, int64_t count) {
  std::array<T, kLanes<T>> lanes{};
  for (int64_t lane = 0; lane < kLanes<T> && lane < count; ++lane) lanes[lane] = from[lane];
  return load(lanes.data());
}
#endif

/// Stores the first `count` lanes in pieces that halve.
template <class V, class T>
HWY_INLINE void store_pieces(V value, T* to, int64_t count) {
  const hn::DFromV<V> tag;
  constexpr auto kAll = static_cast<int64_t>(hn::MaxLanes(tag));
  if (count == kAll) return hn::StoreU(value, tag, to);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kAll > 1) {
    const hn::Half<decltype(tag)> half;
    auto rest = hn::LowerHalf(half, value);
    if (count > kAll / 2) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, value);
      to += kAll / 2;
      count -= kAll / 2;
    }
    store_pieces(rest, to, count);
  }
#endif
}

template <class T>
HWY_INLINE void store_first(Vector<T> value, T* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#else
  // AVX2's masked store is microcoded on AMD. And through an array, GCC would keep a loop's sum in memory.
  store_pieces(value, to, count);
#endif
}

/// Combines the halves of a vector until 128 bits are left, and stores those.
template <class V, class T, class Combine>
HWY_INLINE void store_folded(V v, T* to, [[maybe_unused]] Combine combine) {
  const hn::DFromV<V> tag;
  if constexpr (hn::MaxLanes(tag) * sizeof(T) <= 16) {
    hn::StoreU(v, tag, to);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<decltype(tag)> half;
    store_folded(combine(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), to, combine);
#endif
  }
}

/// Combines the lanes of each of four vectors, which share most of the shuffles.
template <class V, class Combine>
HWY_INLINE std::array<hn::TFromV<V>, 4> across_lanes(const V (&v)[4], Combine combine) {
  using T = hn::TFromV<V>;
  std::array<T, 4> totals;
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 4; ++i) store_folded(v[i], &totals[i], combine);
#else
  const auto merge = [&](V a, V b) HWY_ATTR {
    return combine(hn::InterleaveLower(Tag<T>(), a, b), hn::InterleaveUpper(Tag<T>(), a, b));
  };
  if constexpr (sizeof(T) == 4) {
    store_folded(merge(merge(v[0], v[2]), merge(v[1], v[3])), totals.data(), combine);
  } else {
    store_folded(merge(v[0], v[1]), totals.data(), combine);
    store_folded(merge(v[2], v[3]), totals.data() + 2, combine);
  }
#endif
  return totals;
}

// Highway's Max and Min treat NaN as each instruction set does. In these it wins.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
