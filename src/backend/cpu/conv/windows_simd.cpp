#include "backend/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conv/windows_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/conv/convolution-inl.hpp"
#include "backend/cpu/conv/pairs-inl.hpp"
#include "backend/cpu/conv/staging-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
WindowKernels window_kernels() {
  return {&stage<T>,    &unstage<T>,   &respond<T>,     &add_to_staged<T>, &add_to_weights<T>,
          &max_pool<T>, &pool_pick<T>, &pool_spread<T>, &find_pair_pool<T>};
}

template WindowKernels window_kernels<float>();
template WindowKernels window_kernels<double>();

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
