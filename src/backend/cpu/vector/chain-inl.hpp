// The interpreter of chains. Each link acts on up to eight vectors, which pays for its dispatch, and all of a chain's
// streams advance together, so memory, the divider and the adders work at once.
#if defined(WEFT_CHAIN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CHAIN_INL
#undef WEFT_CHAIN_INL
#else
#define WEFT_CHAIN_INL
#endif

#include "backend/cpu/vector/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <LinkCode Code, class V>
HWY_INLINE V apply_link(V a, V b) {
  const hn::DFromV<V> tag;
  using enum LinkCode;
  if constexpr (Code == load) return b;
  if constexpr (Code == add) return hn::Add(a, b);
  if constexpr (Code == subtract) return hn::Sub(a, b);
  if constexpr (Code == subtract_from) return hn::Sub(b, a);
  if constexpr (Code == multiply) return hn::Mul(a, b);
  if constexpr (Code == mul_or_zero) {
    return hn::IfThenZeroElse(hn::Or(hn::Eq(a, hn::Zero(tag)), hn::Eq(b, hn::Zero(tag))), hn::Mul(a, b));
  }
  if constexpr (Code == divide) return hn::Div(a, b);
  if constexpr (Code == divide_into) return hn::Div(b, a);
  if constexpr (Code == maximum) return HWY_NAMESPACE::maximum(a, b);
  if constexpr (Code == minimum) return HWY_NAMESPACE::minimum(a, b);
  if constexpr (Code == equal) return hn::VecFromMask(tag, hn::Eq(a, b));
  if constexpr (Code == not_equal) return hn::VecFromMask(tag, hn::Not(hn::Eq(a, b)));
  if constexpr (Code == less) return hn::VecFromMask(tag, hn::Lt(a, b));
  if constexpr (Code == greater) return hn::VecFromMask(tag, hn::Lt(b, a));
  if constexpr (Code == less_equal) return hn::VecFromMask(tag, hn::Le(a, b));
  if constexpr (Code == greater_equal) return hn::VecFromMask(tag, hn::Le(b, a));
  if constexpr (Code == bit_and) return hn::And(a, b);
  if constexpr (Code == bit_or) return hn::Or(a, b);
  if constexpr (Code == bit_xor) return hn::Xor(a, b);
  if constexpr (Code == square) return hn::Mul(a, a);
  if constexpr (Code == sqrt) return hn::Sqrt(a);
  if constexpr (Code == relu) return hn::IfThenZeroElse(hn::Lt(a, hn::Zero(tag)), a);
}

/// `Count` whole vectors of a row; or, if `Count` is 0, the first `lanes` of one.
template <class T, int Count>
class Accumulator {
 public:
  HWY_INLINE explicit Accumulator(int64_t lanes) : lanes_(lanes) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) vectors_[i] = hn::Zero(Tag<T>());
  }

  template <LinkCode Code>
  HWY_INLINE void with_row(const T* operand) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      vectors_[i] =
          apply_link<Code>(vectors_[i], Count == 0 ? load_first(operand, lanes_) : load(operand + i * kLanes<T>));
    }
  }

  template <LinkCode Code>
  HWY_INLINE void with_scalar(T operand) {
    const Vector<T> repeated = splat(operand);
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) vectors_[i] = apply_link<Code>(vectors_[i], repeated);
  }

  HWY_INLINE void store_to(T* to) const {
    if constexpr (Count == 0) store_first(vectors_[0], to, lanes_);
    WEFT_UNROLL
    for (int i = 0; i < Count; ++i) store(vectors_[i], to + i * kLanes<T>);
  }

 private:
  static constexpr int kVectors = std::max(Count, 1);

  Vector<T> vectors_[kVectors];  // std::array would drop the vector's attributes
  int64_t lanes_;
};

/// Runs the chain on the columns [first, last) of every row.
template <class T, int Count>
HWY_NOINLINE void run_links(const Loop& loop, const Window* windows, int64_t rows, int64_t first, int64_t last) {
  const Link* const begin = loop.links.data();
  const Link* const end = begin + loop.links.size();
  Accumulator<T, Count> accumulator(last - first);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = first; column < last; column += std::max(Count, 1) * kLanes<T>) {
      for (const Link* link = begin; link != end; ++link) {
        T* operand = windows[link->window].row<T>(row);
        switch (link->code) {
#undef WEFT_LINK_CASES
#define WEFT_LINK_CASES(name, swapped)                                                         \
  case LinkCode::name: accumulator.template with_row<LinkCode::name>(operand + column); break; \
  case LinkCode::name##_scalar: accumulator.template with_scalar<LinkCode::name>(*operand); break;
          WEFT_BINARY_LINKS(WEFT_LINK_CASES)
          case LinkCode::store: accumulator.store_to(operand + column); break;
          case LinkCode::square: accumulator.template with_scalar<LinkCode::square>(0); break;
          case LinkCode::sqrt: accumulator.template with_scalar<LinkCode::sqrt>(0); break;
          case LinkCode::relu: accumulator.template with_scalar<LinkCode::relu>(0); break;
          default: __builtin_unreachable();
        }
      }
    }
  }
}

template <class T, int Count = 8>
HWY_INLINE void run_from(const Loop& loop, const Window* windows, int64_t rows, int64_t first, int64_t columns) {
  const int64_t last = columns - (columns - first) % std::max<int64_t>(Count * kLanes<T>, 1);
  if (last > first) run_links<T, Count>(loop, windows, rows, first, last);
  if constexpr (Count > 0) {
    if (last < columns) run_from<T, Count / 2>(loop, windows, rows, last, columns);
  }
}

template <class T>
void run_chain(const Loop& loop, const Window* windows, int64_t rows, int64_t columns) {
  run_from<T>(loop, windows, rows, 0, columns);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
