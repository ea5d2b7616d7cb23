// The commonest pooling, which halves the last axis, runs straight from the image.

#include <cstring>

#include "backend/cpu/runtime/kernel.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

class PairKernel final : public CpuKernel {
 public:
  PairKernel(const SlidingWindow& sliding, PairPool pool) : sliding_(sliding), pool_(pool) {
    const auto add = [&](std::vector<int64_t>& offsets, int64_t layers, int64_t rows, int64_t deep, int64_t down) {
      for (int64_t index = 0; index < layers * rows; ++index) {
        offsets.push_back((index / rows * deep * sliding.image[-2] + index % rows * down) * sliding.image[-1]);
      }
    };
    const auto& [deep, down, across] = sliding.window;
    add(rows_, sliding.response[-3], sliding.response[-2], deep.stride, down.stride);
    add(offsets_, deep.size, down.size, deep.dilation, down.dilation);
  }

  int64_t scratch_bytes() const override { return 0; }

  void run(const RunMemory& memory) const override {
    const int64_t channels = sliding_.image[0];
    const int64_t image_size = sliding_.image.elements() / channels;
    const int64_t response_size = sliding_.response.elements() / channels;
    const int64_t size = size_of(sliding_.dtype);
    const bool leaves_gaps = sliding_.op == Op::pool_spread && 2 * std::ssize(offsets_) * response_size < image_size;
    parallel(task_count(4 * sliding_.image.elements(), memory.threads), [&](Task task) {
      const int64_t first = task.begin(channels);
      const int64_t count = task.end(channels) - first;
      const auto image = [&](const Access& access) { return memory.address(access) + first * image_size * size; };
      if (leaves_gaps) std::memset(image(sliding_.x), 0, count * image_size * size);
      pool_({image(sliding_.op == Op::max_pool ? sliding_.x : sliding_.w), image(sliding_.x),
             memory.address(sliding_.y) + first * response_size * size, count, image_size, sliding_.response[-1], rows_,
             offsets_});
    });
  }

 private:
  SlidingWindow sliding_;
  PairPool pool_;
  std::vector<int64_t> rows_;
  std::vector<int64_t> offsets_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_pair_kernel(const SlidingWindow& sliding, const FloatKernels& kernels) {
  const PairPool pool = kernels.window.pair_pool(sliding.op);
  if (pool == nullptr || sliding.window.back() != WindowAxis{.size = 2, .stride = 2}) return nullptr;
  for (int axis = 0; axis < kMaxWindowRank; ++axis) {
    const WindowAxis& window = sliding.window[axis];
    const int64_t end = (sliding.response[kLeadingAxes + axis] - 1) * window.stride + window.reach();
    if (window.before != 0 || window.reach() > window.stride || end > sliding.image[kLeadingAxes + axis])
      return nullptr;
  }
  return std::make_unique<PairKernel>(sliding, pool);
}

}  // namespace weft::detail::cpu
