// Highway includes this file once per instruction set, and the "-inl.hpp" headers with it.

#include "backend/cpu/vector_kernels.hpp"

#include "backend/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/kernels_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/interpreter/reduce-inl.hpp"
#include "backend/cpu/interpreter/storage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

// Each of these has a file of its own, so that they compile side by side.
template <class T>
LoopFunction find_map(Op op);
template <class T>
ProductKernels product_kernels();
template <class T>
WindowKernels window_kernels();

template <class T>
FloatKernels float_kernels() {
  return {kLanes<T>,          &find_map<T>, &find_row_reduction<T>, &find_column_reduction<T>, product_kernels<T>(),
          window_kernels<T>()};
}

VectorKernels kernels(const char* name) {
  return {name, float_kernels<float>(), float_kernels<double>(), &find_conversion};
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

std::vector<VectorKernels> supported_vector_kernels() {
  using Factory = VectorKernels (*)(const char*);
  std::vector<VectorKernels> supported;
  const auto add = [&](std::int64_t target, const char* name, Factory factory) {
    if (factory != nullptr && (hwy::SupportedTargets() & target) != 0) supported.push_back(factory(name));
  };
  add(HWY_AVX3, "avx512", HWY_CHOOSE_AVX3(kernels));
  add(HWY_AVX2, "avx2", HWY_CHOOSE_AVX2(kernels));
#if HWY_STATIC_TARGET == WEFT_NEON
  supported.push_back(HWY_STATIC_DISPATCH(kernels)("neon"));
#endif
  supported.push_back((HWY_CHOOSE_FALLBACK(kernels))("portable"));
  return supported;
}

}  // namespace weft::detail::cpu
#endif
