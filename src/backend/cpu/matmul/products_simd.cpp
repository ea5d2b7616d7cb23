#include <cmath>
#include <utility>

#include "backend/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/matmul/products_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/matmul/row-inl.hpp"
#include "backend/cpu/matmul/stream-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// A product with 0 is 0, unless the other factor is infinite or NaN.
template <class T>
bool is_finite(const Matrix& matrix, int64_t rows, int64_t columns) {
  auto [data, row_stride, stride] = matrix;
  if (columns == 1 || (row_stride == 1 && stride != 1)) {
    std::swap(rows, columns);
    std::swap(row_stride, stride);
  }
  if (row_stride == columns * stride) columns *= std::exchange(rows, 1);
  const Vector<T> zero = splat<T>(0);
  Vector<T> marks = zero;
  bool is_rest_finite = true;
  for (int64_t row = 0; row < rows; ++row) {
    const T* from = reinterpret_cast<const T*>(data) + row * row_stride;
    int64_t column = 0;
    const auto mark = [&](int vector) HWY_ATTR { return load(from + column + vector * kLanes<T>) * zero; };
    for (; stride == 1 && column + 4 * kLanes<T> <= columns; column += 4 * kLanes<T>) {
      marks = hn::Or(marks, hn::Or(mark(0) + mark(1), mark(2) + mark(3)));
    }
    for (; stride == 1 && column + kLanes<T> <= columns; column += kLanes<T>) marks = hn::Or(marks, mark(0));
    for (; column < columns; ++column) is_rest_finite &= std::isfinite(from[column * stride]);
  }
  return is_rest_finite && hn::AllTrue(Tag<T>(), marks == zero);
}

template <class T>
ProductKernels product_kernels() {
  return {kPanelWidth<T>, &pack<T>,      &multiply<T>,          &dot<T>, &multiply_narrow<T>, &find_row_multiply<T>,
          &row_dots<T>,   &is_finite<T>, &kernels_for_stored<T>};
}

template ProductKernels product_kernels<float>();
template ProductKernels product_kernels<double>();

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
