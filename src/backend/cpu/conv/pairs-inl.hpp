// Pooling straight from the image. Both lanes of a pair hold the same candidate, so a vector stays in the image's
// layout.
#if defined(WEFT_PAIRS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_PAIRS_INL
#undef WEFT_PAIRS_INL
#else
#define WEFT_PAIRS_INL
#endif

#include "backend/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// `count` windows, the first of which starts at `at`.
template <class T, Op Pooling>
HWY_INLINE void pool_vector(const Pairs& pairs, int64_t at, T* response, int64_t count) {
  const Tag<T> tag;
  const T* keys = reinterpret_cast<const T*>(pairs.keys) + at;
  T* values = reinterpret_cast<T*>(pairs.values) + at;
  const Vector<T> sides = hn::OddEven(splat<T>(1), splat<T>(0));

  // What is found is the winner's value for `pool_pick`, and its number for `pool_spread`.
  Vector<T> largest = sides;
  Vector<T> found = sides;
  Vector<T> numbers = sides;
  for (std::size_t pair = 0; pair < pairs.offsets.size(); ++pair, numbers += splat<T>(2)) {
    const Vector<T> both = load_first(keys + pairs.offsets[pair], 2 * count);
    const Vector<T> payload = Pooling == Op::pool_pick ? load_first(values + pairs.offsets[pair], 2 * count) : numbers;
    const auto offer = [&](Vector<T> key, Vector<T> value) HWY_ATTR {
      const auto wins = hn::Or(hn::Gt(key, largest), hn::IsNaN(key));
      largest = hn::IfThenElse(wins, key, largest);
      found = hn::IfThenElse(wins, value, found);
    };
    if (pair == 0) {
      largest = hn::DupEven(both);
      found = hn::DupEven(payload);
    } else {
      offer(hn::DupEven(both), hn::DupEven(payload));
    }
    offer(hn::DupOdd(both), hn::DupOdd(payload));
  }

  if constexpr (Pooling == Op::pool_spread) {
    const auto doubling = hn::IndicesFromVec(tag, hn::ShiftRight<1>(hn::Iota(hn::RebindToUnsigned<Tag<T>>(), 0)));
    const Vector<T> shares = hn::TableLookupLanes(load_first(response, count), doubling);
    numbers = sides;
    for (const int64_t offset : pairs.offsets) {
      store_first(hn::IfThenElseZero(hn::Eq(found, numbers), shares), values + offset, 2 * count);
      numbers += splat<T>(2);
    }
  } else {
    const Vector<T> result = Pooling == Op::max_pool ? largest : found;
    store_first(hn::ConcatEven(tag, result, result), response, count);
  }
}

template <class T, Op Pooling>
void pool_pairs(const Pairs& given) {
  const Pairs pairs = given;
  T* response = reinterpret_cast<T*>(pairs.response);
  for (int64_t channel = 0; channel < pairs.channels; ++channel) {
    for (const int64_t row : pairs.rows) {
      for (int64_t done = 0; done < pairs.width; done += kLanes<T> / 2) {
        pool_vector<T, Pooling>(pairs, channel * pairs.image_size + row + 2 * done, response + done,
                                std::min(kLanes<T> / 2, pairs.width - done));
      }
      response += pairs.width;
    }
  }
}
#endif

template <class T>
PairPool find_pair_pool([[maybe_unused]] Op op) {
#if HWY_TARGET == HWY_SCALAR
  return nullptr;
#else
  if (op == Op::max_pool) return &pool_pairs<T, Op::max_pool>;
  return op == Op::pool_pick ? &pool_pairs<T, Op::pool_pick> : &pool_pairs<T, Op::pool_spread>;
#endif
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
