// Highway includes this file once per instruction set, and the "-inl.hpp" headers with it.

#include "backend/cpu/vector/kernels.hpp"

// Few machines stop at SSE, and SVE's vectors cannot be held in arrays: those use the next set down.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ALL_ATTAINABLE
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/vector/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/vector/chain-inl.hpp"
#include "backend/cpu/vector/convolution-inl.hpp"
#include "backend/cpu/vector/gemm-inl.hpp"
#include "backend/cpu/vector/maps-inl.hpp"
#include "backend/cpu/vector/reduce-inl.hpp"
#include "backend/cpu/vector/staging-inl.hpp"
#include "backend/cpu/vector/storage-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
FloatKernels float_kernels() {
  const WindowKernels window{&stage<T>,          &unstage<T>,  &respond<T>,   &add_to_staged<T>,
                             &add_to_weights<T>, &max_pool<T>, &pool_pick<T>, &pool_spread<T>};
  return {kLanes<T>,
          &run_chain<T>,
          &find_map<T>,
          &find_row_reduction<T>,
          &find_column_reduction<T>,
          kPanelWidth<T>,
          &pack<T>,
          &multiply<T>,
          &dot<T>,
          window};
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
  add(HWY_NEON, "neon", HWY_CHOOSE_NEON(kernels));
  supported.push_back((HWY_CHOOSE_FALLBACK(kernels))("portable"));
  return supported;
}

}  // namespace weft::detail::cpu
#endif
