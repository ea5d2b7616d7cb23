#include <utility>

#include "backend/cpu/interpreter/scalar_math.hpp"
#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

namespace {

template <class T, bool Adds>
class ScatterKernel final : public CpuKernel {
 public:
  explicit ScatterKernel(const Scatter& scatter) : scatter_(scatter), result_strides_(scatter.result.strides) {
    index_stride_ = std::exchange(result_strides_[scatter.axis], 0);
  }

  std::int64_t scratch_bytes() const override { return 0; }

  void run(const RunMemory& memory) const override {
    const Shape& domain = scatter_.domain;
    const int outer_rank = domain.rank() - 1;
    const std::int64_t columns = domain.back();
    const std::int64_t update_step = scatter_.updates.strides.back();
    const std::int64_t index_step = scatter_.indices.strides.back();
    const std::int64_t result_step = result_strides_.back();
    std::array<std::int64_t, kMaxRank> position{};
    for (std::int64_t row = 0; row < domain.elements() / columns; ++row) {
      unravel(row, domain, outer_rank, position.data());
      const auto start = [&]<class Element>(const Access& access, const Strides& strides, Element) {
        return reinterpret_cast<Element*>(memory.address(access)) + offset_at(position.data(), strides, outer_rank);
      };
      const T* updates = start(scatter_.updates, scatter_.updates.strides, T{});
      const std::int64_t* indices = start(scatter_.indices, scatter_.indices.strides, std::int64_t{});
      T* result = start(scatter_.result, result_strides_, T{});
      for (std::int64_t column = 0; column < columns; ++column) {
        T& total = result[column * result_step + indices[column * index_step] * index_stride_];
        if constexpr (Adds) {
          total = wrapping_add(total, updates[column * update_step]);
        } else {
          total = updates[column * update_step];
        }
      }
    }
  }

 private:
  Scatter scatter_;
  Strides result_strides_;  // 0 on the scattered axis
  std::int64_t index_stride_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_kernel(const Scatter& scatter, const VectorKernels& /*kernels*/) {
  if (scatter.adds) {
    return dispatch(scatter.dtype, [&]<class T>(T) -> std::unique_ptr<CpuKernel> {
      return std::make_unique<ScatterKernel<T, true>>(scatter);
    });
  }
  return dispatch_width(scatter.dtype, [&]<class T>(T) -> std::unique_ptr<CpuKernel> {
    return std::make_unique<ScatterKernel<T, false>>(scatter);
  });
}

}  // namespace weft::detail::cpu
