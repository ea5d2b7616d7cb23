// Between the dtypes that are only stored and the floats that kernels compute in. The compiler vectorises these loops
// for each instruction set.
#if defined(WEFT_STORAGE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_STORAGE_INL
#undef WEFT_STORAGE_INL
#else
#define WEFT_STORAGE_INL
#endif

#include "backend/cpu/lanes-inl.hpp"
#include "core/half.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// Converts whole vectors between float and float16 where the processor has instructions for it. Returns how many
/// elements it did.
template <class From, class To>
HWY_INLINE int64_t convert_f16_vectors([[maybe_unused]] const From* in, [[maybe_unused]] To* out,
                                       [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const hn::Rebind<hwy::float16_t, Tag<float>> halves;
  for (; done + kLanes<float> <= count; done += kLanes<float>) {
    if constexpr (std::is_same_v<From, float>) {
      hn::StoreU(hn::DemoteTo(halves, load(in + done)), halves, reinterpret_cast<hwy::float16_t*>(out + done));
    } else {
      store(hn::PromoteTo(Tag<float>(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(in + done))),
            out + done);
    }
  }
#endif
  return done;
}

template <DType Half, class From, class To, To (*Convert)(From)>
void convert_half(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const From* in = views[loop.in[0]].row<From>(row);
    To* out = views[loop.out].row<To>(row);
    const int64_t done = Half == DType::f16 ? convert_f16_vectors(in, out, columns) : 0;
    for (int64_t column = done; column < columns; ++column) out[column] = Convert(in[column]);
  }
}

template <class T, int Part>
void take_part(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* pairs = views[loop.in[0]].row<T>(row);
    T* out = views[loop.out].row<T>(row);
    for (int64_t column = 0; column < columns; ++column) out[column] = pairs[2 * column + Part];
  }
}

template <class T>
void join_parts(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* real = views[loop.in[0]].row<T>(row);
    const T* imag = views[loop.in[1]].row<T>(row);
    T* pairs = views[loop.out].row<T>(row);
    for (int64_t column = 0; column < columns; ++column) {
      pairs[2 * column] = real[column];
      pairs[2 * column + 1] = imag[column];
    }
  }
}

template <class T>
LoopFunction find_for_parts(Op op) {
  if (op == Op::make_complex) return &join_parts<T>;
  return op == Op::real ? &take_part<T, 0> : &take_part<T, 1>;
}

inline LoopFunction find_conversion(Op op, DType from, DType to) {
  using std::uint16_t;
  if (from == DType::f16) return &convert_half<DType::f16, uint16_t, float, widen_f16>;
  if (from == DType::bf16) return &convert_half<DType::bf16, uint16_t, float, widen_bf16>;
  if (to == DType::f16) return &convert_half<DType::f16, float, uint16_t, narrow_f16>;
  if (to == DType::bf16) return &convert_half<DType::bf16, float, uint16_t, narrow_bf16>;
  return real_dtype(from) == DType::f32 ? find_for_parts<float>(op) : find_for_parts<double>(op);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
