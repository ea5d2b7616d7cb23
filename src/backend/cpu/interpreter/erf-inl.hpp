// The error function, and its complement down to the smallest subnormal.
#if defined(WEFT_ERF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ERF_INL
#undef WEFT_ERF_INL
#else
#define WEFT_ERF_INL
#endif

#include <cmath>

#include "backend/cpu/interpreter/math-inl.hpp"
#include "backend/cpu/interpreter/polynomials.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
struct ErrorFunction {
  using V = Vector<T>;

  /// erfc(|x|).
  static HWY_INLINE V tail(V x) {
    if (!HWY_NATIVE_FMA) return each_lane<T>([](T magnitude) { return std::erfc(magnitude); }, hn::Abs(x));
    const V magnitude = Math<T>::at_most(hn::Abs(x), 28);
    const V inverse = splat<T>(1) / (magnitude + splat<T>(2));
    // (x - 2) / (x + 2), in the form that hides the rounding of `inverse` near 0, where the polynomial is steep.
    const V t = hn::MulSub(magnitude + magnitude, inverse, splat<T>(1));
    const V scaled = polynomial(Polynomials<T>::kErfc, t) * inverse;
    // The exponential magnifies the rounding error of x^2, so that is undone to first order.
    const V square = magnitude * magnitude;
    const V lost = hn::MulSub(magnitude, magnitude, square);
    return Math<T>::exp(hn::Neg(square)) * hn::NegMulAdd(scaled, lost, scaled);
  }

  static HWY_INLINE V erfc(V x) {
    const V beyond = tail(x);
    return hn::IfThenElse(x < splat<T>(0), splat<T>(2) - beyond, beyond);
  }

  static HWY_INLINE V erf(V x) {
    const V excess = polynomial(Polynomials<T>::kErf, x * x);
    // Unless it is fused, the excess of a tiny x is subnormal on its own, and may be flushed.
    const V near = HWY_NATIVE_FMA ? hn::MulAdd(excess, x, x) : (excess + splat<T>(1)) * x;
    const auto is_near = hn::Abs(x) < splat<T>(1);
    if (hn::AllTrue(Tag<T>(), is_near)) return near;
    return hn::IfThenElse(is_near, near, hn::CopySign(splat<T>(1) - tail(x), x));
  }
};

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
