// A convolution with many channels, as matrix products.
//
// The response's positions in all examples are the columns of a matrix, and are cut into tiles. For one tile and a few
// input channels the image is *unfolded*: it gets a row per channel and tap, with what that tap sees at each position.
// That takes a copy per tap, which many output channels repay, and it fills the vectors however small the image is.

#include <algorithm>
#include <cstring>

#include "backend/cpu/conv/image_epilogue.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

class UnfoldedKernel final : public CpuKernel {
 public:
  UnfoldedKernel(const SlidingWindow& sliding, const VectorKernels& kernels)
      : sliding_(sliding),
        kernels_(kernels[sliding.dtype]),
        epilogue_(sliding.epilogue, kernels),
        size_(size_of(sliding.dtype)),
        groups_(sliding.image[1]),
        inputs_(sliding.image[2]),
        outputs_(sliding.response[2]),
        taps_(sliding.taps()),
        image_size_(extent(sliding.image, ~all_axes(kLeadingAxes))),
        response_size_(extent(sliding.response, ~all_axes(kLeadingAxes))) {
    constexpr int64_t kMostRows = 320;
    const int64_t panel = kernels_.product.panel_width;
    const int64_t positions = sliding.image[0] * response_size_;
    channels_ = even_block(inputs_, std::max<int64_t>(kMostRows / taps_, 1), 1);
    columns_ = round_up(even_block(positions, 1024 / size_, panel / 2), kernels_.lanes);
    // Only the forward product reads the unfolded image in panels.
    pitch_ = sliding.op == Op::conv ? panel : columns_;
    for (int64_t first = 0; first < positions; first += columns_) {
      tiles_.push_back(unfolding(sliding, first, std::min(columns_, positions - first), pitch_, panel_size()));
    }
    unfolded_bytes_ = round_up((ceil_div(columns_, pitch_) * panel_size() + kernels_.lanes) * size_, 64);
    response_bytes_ = round_up(outputs_ * round_up(columns_, panel) * size_, 64);
    packed_bytes_ = round_up(std::max(columns_ * round_up(channels_ * taps_, panel), kTileRows * outputs_) * size_, 64);
  }

  int64_t scratch_bytes() const override { return own_bytes() + epilogue_.scratch_bytes(); }

  void run(const RunMemory& memory) const override {
    const int tasks = task_count(sliding_.response.elements() * (inputs_ * taps_ / 2), memory.threads);
    parallel(tasks, [&](Task task) {
      std::byte* scratch = memory.for_task(task.index).scratch;
      // Stale bits in unused lanes could be slow subnormal numbers.
      std::memset(scratch, 0, own_bytes());
      for (int64_t group = 0; group < groups_; ++group) {
        const Operands operands{memory.address(sliding_.x) + group * inputs_ * image_size_ * size_,
                                memory.address(sliding_.w) + group * outputs_ * inputs_ * taps_ * size_,
                                memory.address(sliding_.y) + group * outputs_ * response_size_ * size_,
                                scratch,
                                scratch + unfolded_bytes_,
                                scratch + unfolded_bytes_ + response_bytes_,
                                group,
                                {memory.slots, scratch + own_bytes()}};
        if (sliding_.op == Op::conv) {
          make_response(operands, task);
        } else {
          sliding_.op == Op::conv_input ? make_image(operands, task) : make_filter(operands, task);
        }
      }
    });
  }

 private:
  /// One group's part of the three, and a task's scratch memory.
  struct Operands {
    std::byte* x;
    std::byte* w;
    std::byte* y;
    std::byte* unfolded;
    std::byte* response;  // of one tile
    std::byte* packed;
    int64_t group;
    TaskMemory epilogue;
  };

  int64_t own_bytes() const { return unfolded_bytes_ + response_bytes_ + packed_bytes_; }

  int64_t panel_size() const { return channels_ * taps_ * pitch_; }

  Matrix filter(const Operands& at, int64_t output, int64_t input) const {
    return {at.w + (output * inputs_ + input) * taps_ * size_, inputs_ * taps_, 1};
  }

  /// Calls `f(first, channels)` for blocks of the task's share of the inputs.
  void for_each_block(const Operands& at, Task task, const auto& f) const {
    for (int64_t first = task.begin(inputs_); first < task.end(inputs_); first += channels_) {
      f(first, Channels{at.x + first * image_size_ * size_, at.unfolded, std::min(channels_, task.end(inputs_) - first),
                        image_size_, taps_ * pitch_, sliding_.window.back().stride});
    }
  }

  /// Calls `copy(in the response, in scratch memory, bytes)` for a tile of the task's share of the outputs. In scratch
  /// memory it lies in panels of `width` columns.
  void copy_response(const Operands& at, const StagedTile& tile, Task task, int64_t width, const auto& copy) const {
    for (int64_t column = 0; column < tile.count;) {
      const auto [example, position] = std::div(tile.first + column, response_size_);
      const int64_t count = std::min({tile.count - column, response_size_ - position, width - column % width});
      std::byte* whole = at.y + (example * groups_ * outputs_ * response_size_ + position) * size_;
      std::byte* own = at.response + (column / width * width * outputs_ + column % width) * size_;
      for (int64_t output = task.begin(outputs_); output < task.end(outputs_); ++output) {
        copy(whole + output * response_size_ * size_, own + output * width * size_, count * size_);
      }
      column += count;
    }
  }

  void read_response(const Operands& at, const StagedTile& tile, int64_t width) const {
    copy_response(at, tile, kWhole, width,
                  [](auto* whole, auto* own, int64_t bytes) { std::memcpy(own, whole, bytes); });
  }

  void make_response(const Operands& at, Task task) const {
    // With few tiles, each task takes some of the outputs from all of them.
    const int64_t count = std::ssize(tiles_);
    const bool by_tiles = count % task.count == 0 || count >= int64_t{4} * task.count;
    const Task tiles = by_tiles ? task : kWhole;
    const Task outputs = by_tiles ? kWhole : task;
    const int64_t top = outputs.begin(outputs_);
    const Matrix sums{at.response + top * columns_ * size_, columns_, 1};
    for (const StagedTile& tile : std::span(tiles_).first(tiles.end(count)).subspan(tiles.begin(count))) {
      std::memset(at.unfolded, 0, unfolded_bytes_);
      for_each_block(at, kWhole, [&](int64_t first, const Channels& block) {
        kernels_.window.stage(block, tile, 0);
        kernels_.product.multiply({outputs.end(outputs_) - top,
                                   tile.count,
                                   block.count * taps_,
                                   filter(at, top, first),
                                   {at.unfolded, pitch_, 1},
                                   sums,
                                   panel_size(),
                                   first > 0 ? sums : Matrix{}});
      });
      copy_response(at, tile, outputs, columns_,
                    [](auto* whole, auto* own, int64_t bytes) { std::memcpy(whole, own, bytes); });
      for (int64_t example = tile.first / response_size_; example * response_size_ < tile.first + tile.count;
           ++example) {
        const int64_t first = tile.first - example * response_size_;
        epilogue_.run(at.epilogue, example, at.group, {top, outputs.end(outputs_)},
                      {std::max<int64_t>(first, 0), std::min(first + tile.count, response_size_)});
      }
    }
  }

  void make_image(const Operands& at, Task task) const {
    for (int64_t example = 0; example < sliding_.image[0]; ++example) {
      std::memset(at.x + (example * groups_ * inputs_ + task.begin(inputs_)) * image_size_ * size_, 0,
                  (task.end(inputs_) - task.begin(inputs_)) * image_size_ * size_);
    }
    const int64_t panel = kernels_.product.panel_width;
    for (const StagedTile& tile : tiles_) {
      read_response(at, tile, panel);
      for_each_block(at, task, [&](int64_t first, const Channels& block) {
        kernels_.product.multiply({.rows = block.count * taps_,
                                   .columns = tile.count,
                                   .depth = outputs_,
                                   .a = {filter(at, 0, first).data, 1, inputs_ * taps_},
                                   .b = {at.response, panel, 1},
                                   .c = {at.unfolded, pitch_, 1},
                                   .panel_stride = panel * outputs_,
                                   .a_buffer = at.packed});
        kernels_.window.unstage(block, tile);
      });
    }
    for (int64_t example = 0; example < sliding_.image[0]; ++example) {
      epilogue_.run(at.epilogue, example, at.group, {task.begin(inputs_), task.end(inputs_)}, {0, image_size_});
    }
  }

  void make_filter(const Operands& at, Task task) const {
    const int64_t panel = kernels_.product.panel_width;
    for (const StagedTile& tile : tiles_) {
      read_response(at, tile, columns_);
      std::memset(at.unfolded, 0, unfolded_bytes_);
      for_each_block(at, task, [&](int64_t first, const Channels& block) {
        kernels_.window.stage(block, tile, 0);
        kernels_.product.pack({at.unfolded, 1, pitch_}, tile.count, block.count * taps_, at.packed);
        const Matrix sums = filter(at, 0, first);
        kernels_.product.multiply({outputs_,
                                   block.count * taps_,
                                   tile.count,
                                   {at.response, columns_, 1},
                                   {at.packed, panel, 1},
                                   sums,
                                   panel * tile.count,
                                   tile.first > 0 ? sums : Matrix{}});
      });
    }
  }

  static constexpr Task kWhole{0, 1};

  SlidingWindow sliding_;
  FloatKernels kernels_;
  ImageEpilogue epilogue_;
  int64_t size_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t taps_;
  int64_t image_size_;  // of one channel, as is the next
  int64_t response_size_;

  int64_t channels_ = 0;  // that are unfolded at once
  int64_t columns_ = 0;   // of a tile, in whole vectors
  int64_t pitch_ = 0;     // of the unfolded image's rows
  std::vector<StagedTile> tiles_;
  int64_t unfolded_bytes_ = 0;
  int64_t response_bytes_ = 0;
  int64_t packed_bytes_ = 0;
};

}  // namespace

std::unique_ptr<CpuKernel> make_unfolded_kernel(const SlidingWindow& sliding, const VectorKernels& kernels) {
  const bool is_wide = sliding.image[2] >= 16 && sliding.response[2] >= 32;
  return is_wide ? std::make_unique<UnfoldedKernel>(sliding, kernels) : nullptr;
}

}  // namespace weft::detail::cpu
