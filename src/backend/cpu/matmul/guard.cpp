#include "backend/cpu/matmul/guard.hpp"

#include <algorithm>

namespace weft::detail::cpu {

namespace {

using std::int64_t;

template <class T>
void multiply_guarded(Guard guard, const Block& block, const Matrix& b) {
  const auto row_of = [](const Matrix& matrix, int64_t row) {
    return reinterpret_cast<T*>(matrix.data) + row * matrix.row_stride;
  };
  for (int64_t i = 0; i < block.rows; ++i) {
    T* sums = row_of(block.c, i);
    for (int64_t j = 0; j < block.columns; ++j) sums[j] = block.addend.data != nullptr ? row_of(block.addend, i)[j] : 0;
    for (int64_t k = 0; k < block.depth; ++k) {
      const T left = row_of(block.a, i)[k * block.a.column_stride];
      if (left == 0 && guards(guard, 0)) continue;
      for (int64_t j = 0; j < block.columns; ++j) {
        const T right = row_of(b, k)[j * b.column_stride];
        sums[j] += right == 0 && guards(guard, 1) ? 0 : left * right;
      }
    }
  }
}

template <class T>
class GuardedFilterKernel final : public CpuKernel {
 public:
  GuardedFilterKernel(std::unique_ptr<CpuKernel> plain, const SlidingWindow& sliding, const FloatKernels& kernels)
      : plain_(std::move(plain)),
        sliding_(sliding),
        is_finite_(kernels.product.is_finite),
        filter_{sliding.image[1],       sliding.response[2],    sliding.image[2],
                sliding.window[0].size, sliding.window[1].size, sliding.window[2].size},
        image_strides_(contiguous_strides(sliding.image)) {}

  int64_t scratch_bytes() const override { return plain_->scratch_bytes(); }
  int64_t shared_bytes() const override { return plain_->shared_bytes(); }

  void run(const RunMemory& memory) const override {
    plain_->run(memory);
    const auto is_finite = [&](const Access& access, const Shape& shape) {
      return is_finite_({memory.address(access), 0, 1}, 1, shape.elements());
    };
    if (is_finite(sliding_.w, filter_) || is_finite(sliding_.x, sliding_.image)) return;

    const auto elements = [&](const Access& access) { return reinterpret_cast<T*>(memory.address(access)); };
    std::fill_n(elements(sliding_.w), filter_.elements(), T{0});
    for (int64_t index = 0; index < sliding_.response.elements(); ++index) {
      if (const T factor = elements(sliding_.y)[index]; factor != 0)
        add_window(index, factor, elements(sliding_.x), elements(sliding_.w));
    }
  }

 private:
  /// Adds what element `index` of the response sees of the image `x`, times `factor`, to its channel of the filter.
  void add_window(int64_t index, T factor, const T* x, T* w) const {
    std::array<int64_t, kMaxRank> at{};
    std::array<int64_t, kMaxRank> tap{};
    unravel(index, sliding_.response, sliding_.response.rank(), at.data());
    const int64_t count = sliding_.image[2] * sliding_.taps();
    const int64_t first = (at[1] * filter_[1] + at[2]) * count;
    for (int64_t weight = first; weight < first + count; ++weight) {
      unravel(weight, filter_, filter_.rank(), tap.data());
      std::array<int64_t, kMaxRank> place{at[0], at[1], tap[2]};
      bool is_inside = true;
      for (int axis = kLeadingAxes; axis < filter_.rank(); ++axis) {
        const WindowAxis& window = sliding_.window[axis - kLeadingAxes];
        place[axis] = at[axis] * window.stride + tap[axis] * window.dilation - window.before;
        is_inside = is_inside && place[axis] >= 0 && place[axis] < sliding_.image[axis];
      }
      if (is_inside) w[weight] += factor * x[offset_at(place.data(), image_strides_, filter_.rank())];
    }
  }

  std::unique_ptr<CpuKernel> plain_;
  SlidingWindow sliding_;
  decltype(ProductKernels::is_finite) is_finite_;
  Shape filter_;
  Strides image_strides_;
};

}  // namespace

void ProductGuard::multiply_without_zeros(const Block& block, const Matrix& b) const {
  (dtype_ == DType::f32 ? multiply_guarded<float> : multiply_guarded<double>)(guard_, block, b);
}

std::unique_ptr<CpuKernel> with_guard(std::unique_ptr<CpuKernel> kernel, const SlidingWindow& sliding,
                                      const FloatKernels& kernels) {
  if (sliding.dtype == DType::f32)
    return std::make_unique<GuardedFilterKernel<float>>(std::move(kernel), sliding, kernels);
  return std::make_unique<GuardedFilterKernel<double>>(std::move(kernel), sliding, kernels);
}

}  // namespace weft::detail::cpu
