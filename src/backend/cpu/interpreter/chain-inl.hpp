// The interpreter of chains. Each link acts on up to eight vectors, which pays for its dispatch, and all of a chain's
// streams advance together, so memory, the divider and the adders work at once.
#if defined(WEFT_CHAIN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CHAIN_INL
#undef WEFT_CHAIN_INL
#else
#define WEFT_CHAIN_INL
#endif

#include "backend/cpu/interpreter/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V product_or_zero(V a, V b) {
#if HWY_TARGET == HWY_AVX3
  const V zero = hn::Zero(hn::DFromV<V>());
  // Highway has no masked comparison, which saves two of five instructions.
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    const auto counts = _mm512_mask_cmpneq_ps_mask(_mm512_cmpneq_ps_mask(a.raw, zero.raw), b.raw, zero.raw);
    return V{_mm512_maskz_mul_ps(counts, a.raw, b.raw)};
  } else {
    const auto counts = _mm512_mask_cmpneq_pd_mask(_mm512_cmpneq_pd_mask(a.raw, zero.raw), b.raw, zero.raw);
    return V{_mm512_maskz_mul_pd(counts, a.raw, b.raw)};
  }
#else
  return Math<hn::TFromV<V>>::mul_or_zero(a, b).lanes;
#endif
}

/// The hardware's result, bit for bit. Intel's divider takes 19 cycles for 16 float32 roots, and these steps about 6.
template <class V>
HWY_INLINE V square_root(V x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    const auto is_zero = hn::Eq(x, splat(0.0F));
    const V inverse = hn::IfThenZeroElse(is_zero, hn::ApproximateReciprocalSqrt(x));
    // This rules out NaN, what is negative or infinite, and what is so small that the last remainder would underflow.
    const auto is_plain = hn::And(hn::Lt(inverse, splat(0x1p50F)), hn::Lt(x, splat(0x1p126F)));
    if (HWY_LIKELY(hn::AllTrue(Tag<float>(), is_plain))) {
      const V rough = x * inverse;
      const V half = inverse * splat(0.5F);
      const V error = hn::NegMulAdd(rough, half, splat(0.5F));
      const V root = hn::MulAdd(rough, error, rough);
      return hn::NegMulAdd(hn::MulSub(root, root, x), hn::MulAdd(half, error, half), root);
    }
  }
#endif
  return hn::Sqrt(x);
}

template <LinkCode Code, class V>
HWY_INLINE V apply_link(V a, V b) {
  const hn::DFromV<V> tag;
  using Formulas = Math<hn::TFromV<V>>;
  using enum LinkCode;
  if constexpr (Code == load) return b;
  if constexpr (Code == add) return hn::Add(a, b);
  if constexpr (Code == subtract) return hn::Sub(a, b);
  if constexpr (Code == subtract_from) return hn::Sub(b, a);
  if constexpr (Code == multiply) return hn::Mul(a, b);
  if constexpr (Code == mul_or_zero) return product_or_zero(a, b);
  if constexpr (Code == times_slope) return Formulas::times_slope(a, b).lanes;
  if constexpr (Code == slope_times) return Formulas::times_slope(b, a).lanes;
  if constexpr (Code == divide) return hn::Div(a, b);
  if constexpr (Code == divide_into) return hn::Div(b, a);
  if constexpr (Code == maximum) return Formulas::maximum(a, b).lanes;
  if constexpr (Code == minimum) return Formulas::minimum(a, b).lanes;
  if constexpr (Code == confine) return Formulas::confine(a, b).lanes;
  if constexpr (Code == confine_other) return Formulas::confine(b, a).lanes;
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
  if constexpr (Code == sqrt) return square_root(a);
  if constexpr (Code == relu) return Formulas::relu(a).lanes;
  if constexpr (Code == tanh) return Formulas::tanh(a).lanes;
  if constexpr (Code == sigmoid) return Formulas::sigmoid(a).lanes;
}

/// `Count` whole vectors from each of `Rows` rows; or, if `Count` is 0, the first `lanes` of one vector from each.
template <class T, int Rows, int Count>
class Accumulator {
 public:
  static constexpr int kPerRow = std::max(Count, 1);

  HWY_INLINE explicit Accumulator(int64_t lanes) : lanes_(lanes) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) vectors_[i] = hn::Zero(Tag<T>());
  }

  template <LinkCode Code>
  HWY_INLINE void with_rows(TileView operand) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      vectors_[i] = apply_link<Code>(vectors_[i], part(operand, i));
    }
  }

  template <LinkCode Code>
  HWY_INLINE void with_scalars(TileView operand) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) vectors_[i] = apply_link<Code>(vectors_[i], splat(*operand.row<T>(i / kPerRow)));
  }

  template <LinkCode Code, bool IsScalar>
  HWY_INLINE void add_product(TileView first, TileView second) {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const Vector<T> factor = IsScalar ? splat(*second.row<T>(i / kPerRow)) : part(second, i);
      vectors_[i] = hn::Add(vectors_[i], apply_link<Code>(part(first, i), factor));
    }
  }

  template <LinkCode Code>
  HWY_INLINE void alone() {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) vectors_[i] = apply_link<Code>(vectors_[i], vectors_[i]);
  }

  HWY_INLINE void store_to(TileView view) const {
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      T* to = view.row<T>(i / kPerRow) + i % kPerRow * kLanes<T>;
      Count == 0 ? store_first(vectors_[i], to, lanes_) : store(vectors_[i], to);
    }
  }

 private:
  static constexpr int kVectors = Rows * kPerRow;

  HWY_INLINE Vector<T> part(TileView view, int i) const {
    const T* from = view.row<T>(i / kPerRow) + i % kPerRow * kLanes<T>;
    return Count == 0 ? load_first(from, lanes_) : load(from);
  }

  Vector<T> vectors_[kVectors];  // std::array would drop the vector's attributes
  int64_t lanes_;
};

/// Runs the chain on the rows [top, bottom) and the columns [first, last). `IsFlat` says that there is only row 0.
template <class T, int Rows, int Count, bool IsFlat, bool IsShort>
HWY_INLINE void interpret(const TileLoop& loop, const TileView* views, int64_t top, int64_t bottom, int64_t first,
                          int64_t last) {
  const Link* const begin = loop.links.data();
  const Link* const end = begin + loop.links.size();
  Accumulator<T, Rows, Count> accumulator(last - first);
  for (int64_t row = top; row < bottom; row += Rows) {
    for (int64_t column = first; column < last; column += accumulator.kPerRow * kLanes<T>) {
      for (const Link* link = begin; link != end; ++link) {
        const auto moved = [&](int index, int64_t columns) {
          const auto [address, row_stride] = views[index];
          return TileView{address + (IsFlat ? 0 : row) * row_stride + columns * int64_t{sizeof(T)}, row_stride};
        };
        const TileView scalars = moved(link->view, 0);
        const TileView vectors = moved(link->view, column);
        switch (link->code) {
#undef WEFT_LINK_CASES
#define WEFT_LINK_CASES(name, swapped)                                                 \
  case LinkCode::name: accumulator.template with_rows<LinkCode::name>(vectors); break; \
  case LinkCode::name##_scalar: accumulator.template with_scalars<LinkCode::name>(scalars); break;
          WEFT_BINARY_LINKS(WEFT_LINK_CASES)
#undef WEFT_PRODUCT_CASES
#define WEFT_PRODUCT_CASES(name)                                                                         \
  case LinkCode::add_##name:                                                                             \
    accumulator.template add_product<LinkCode::name, false>(moved(link->first_factor, column), vectors); \
    break;                                                                                               \
  case LinkCode::add_##name##_scalar:                                                                    \
    accumulator.template add_product<LinkCode::name, true>(moved(link->first_factor, column), scalars);  \
    break;
          WEFT_PRODUCT_CASES(multiply)
          WEFT_PRODUCT_CASES(mul_or_zero)
          WEFT_PRODUCT_CASES(times_slope)
          case LinkCode::store: accumulator.store_to(vectors); break;
          case LinkCode::square: accumulator.template alone<LinkCode::square>(); break;
          case LinkCode::sqrt: accumulator.template alone<LinkCode::sqrt>(); break;
          case LinkCode::relu: accumulator.template alone<LinkCode::relu>(); break;
          case LinkCode::tanh:
            if constexpr (IsShort) accumulator.template alone<LinkCode::tanh>();
            break;
          case LinkCode::sigmoid:
            if constexpr (IsShort) accumulator.template alone<LinkCode::sigmoid>();
            break;
          default: __builtin_unreachable();
        }
      }
    }
  }
}

template <class T, int Rows, int Count, bool IsFlat = false>
HWY_NOINLINE void run_links(const TileLoop& loop, const TileView* views, int64_t top, int64_t bottom, int64_t first,
                            int64_t last) {
  interpret<T, Rows, Count, IsFlat, false>(loop, views, top, bottom, first, last);
}

/// One row of exactly `Count` vectors.
template <class T, int Count>
void run_whole_vectors(const TileLoop& loop, const TileView* views, int64_t /*rows*/, int64_t /*columns*/) {
  interpret<T, 1, Count, true, true>(loop, views, 0, 1, 0, Count * kLanes<T>);
}

template <class T>
void run_short_row(const TileLoop& loop, const TileView* views, int64_t /*rows*/, int64_t columns) {
  const int64_t whole = columns - columns % kLanes<T>;
  interpret<T, 1, 1, true, true>(loop, views, 0, 1, 0, whole);
  interpret<T, 1, 0, true, true>(loop, views, 0, 1, whole, columns);
}

template <class T>
LoopFunction find_short_chain(int64_t columns) {
  if (columns == kLanes<T>) return &run_whole_vectors<T, 1>;
  if (columns == 2 * kLanes<T>) return &run_whole_vectors<T, 2>;
  if (columns == 4 * kLanes<T>) return &run_whole_vectors<T, 4>;
  return columns < 4 * kLanes<T> ? &run_short_row<T> : nullptr;
}

/// Takes the widest strips of columns first. A narrow strip fills the accumulator from several rows.
template <class T, int Count = 8>
HWY_INLINE void run_from(const TileLoop& loop, const TileView* views, int64_t rows, int64_t first, int64_t columns) {
  constexpr int kRows = Count == 0 ? 4 : 8 / std::max(Count, 1);
  const int64_t last = columns - (columns - first) % std::max<int64_t>(Count * kLanes<T>, 1);
  if (last > first) {
    const int64_t grouped = rows - rows % kRows;
    if (grouped > 0) run_links<T, kRows, Count>(loop, views, 0, grouped, first, last);
    if (grouped < rows) run_links<T, 1, Count>(loop, views, grouped, rows, first, last);
  }
  if constexpr (Count > 0) {
    if (last < columns) run_from<T, Count / 2>(loop, views, rows, last, columns);
  }
}

template <class T>
void run_chain(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  const int64_t flat = rows == 1 ? columns - columns % (8 * kLanes<T>) : 0;
  if (flat > 0) run_links<T, 1, 8, true>(loop, views, 0, 1, 0, flat);
  if (flat < columns) run_from<T>(loop, views, rows, flat, columns);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
