#include "backend/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/vector/products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/vector/row-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
ProductKernels product_kernels() {
  return {kPanelWidth<T>, &pack<T>, &multiply<T>, &dot<T>, &multiply_narrow<T>, &find_row_multiply<T>, &row_dots<T>};
}

template ProductKernels product_kernels<float>();
template ProductKernels product_kernels<double>();

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
