// The commonest pooling, which halves the last axis, runs straight from the image.

#include <cstring>

#include "backend/cpu/kernel.hpp"
#include "backend/cpu/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

class PairKernel final : public CpuKernel {
 public:
  PairKernel(const Sweep& sweep, PairPool pool) : sweep_(sweep), pool_(pool) {
    const auto add = [&](std::vector<int64_t>& offsets, int64_t layers, int64_t rows, int64_t deep, int64_t down) {
      for (int64_t index = 0; index < layers * rows; ++index) {
        offsets.push_back((index / rows * deep * sweep.image[-2] + index % rows * down) * sweep.image[-1]);
      }
    };
    const auto& [deep, down, across] = sweep.window;
    add(rows_, sweep.response[-3], sweep.response[-2], deep.stride, down.stride);
    add(offsets_, deep.size, down.size, deep.dilation, down.dilation);
  }

  int64_t scratch_bytes() const override { return 0; }

  void run(const RunMemory& memory) const override {
    const int64_t channels = sweep_.image[0];
    const int64_t image_size = sweep_.image.elements() / channels;
    const int64_t response_size = sweep_.response.elements() / channels;
    const int64_t size = size_of(sweep_.dtype);
    const bool leaves_gaps = sweep_.op == Op::pool_spread && 2 * std::ssize(offsets_) * response_size < image_size;
    parallel(task_count(4 * sweep_.image.elements(), memory.threads), [&](Task task) {
      const int64_t first = task.begin(channels);
      const int64_t count = task.end(channels) - first;
      const auto image = [&](const Access& access) { return memory.address(access) + first * image_size * size; };
      if (leaves_gaps) std::memset(image(sweep_.x), 0, count * image_size * size);
      pool_({image(sweep_.op == Op::max_pool ? sweep_.x : sweep_.w), image(sweep_.x),
             memory.address(sweep_.y) + first * response_size * size, count, image_size, sweep_.response[-1], rows_,
             offsets_});
    });
  }

 private:
  Sweep sweep_;
  PairPool pool_;
  std::vector<int64_t> rows_;
  std::vector<int64_t> offsets_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_pair_kernel(const Sweep& sweep, const FloatKernels& kernels) {
  const PairPool pool = kernels.window.pair_pool(sweep.op);
  if (pool == nullptr || sweep.window.back() != WindowAxis{.size = 2, .stride = 2}) return nullptr;
  for (int axis = 0; axis < kMaxWindowRank; ++axis) {
    const WindowAxis& window = sweep.window[axis];
    const int64_t end = (sweep.response[kLeadingAxes + axis] - 1) * window.stride + window.reach();
    if (window.before != 0 || window.reach() > window.stride || end > sweep.image[kLeadingAxes + axis]) return nullptr;
  }
  return std::make_unique<PairKernel>(sweep, pool);
}

}  // namespace weft::detail::cpu
