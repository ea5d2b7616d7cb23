// Convolution and pooling: what is staged when, and by which thread.

#include <algorithm>
#include <cstring>
#include <limits>

#include "backend/cpu/conv/image_epilogue.hpp"
#include "backend/cpu/matmul/guard.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

constexpr int64_t kMaxPatches = 64;
/// Each dot product of `conv_weight` ends by adding up the lanes of a vector, which is slow. It should run over about
/// this many vectors to make that cost small.
constexpr int64_t kVectorsPerSum = 96;

/// A *slab* is the channels of one example in one group.
class StagedKernel : public CpuKernel {
 protected:
  StagedKernel(const SlidingWindow& sliding, const FloatKernels& kernels, int64_t positions)
      : sliding_(sliding),
        kernels_(kernels.window),
        lanes_(kernels.lanes),
        size_(size_of(sliding.dtype)),
        staging_(sliding, positions, kernels.lanes),
        slabs_(sliding.image[0] * sliding.image[1]),
        image_size_(extent(sliding.image, ~all_axes(kLeadingAxes))),
        response_size_(extent(sliding.response, ~all_axes(kLeadingAxes))) {}

  /// With the room that vector loops may touch beyond them.
  int64_t staged_bytes(int64_t channels) const {
    return round_up((channels * staging_.channel_size + lanes_) * size_, 64);
  }

  /// `first` counts through the channels of all slabs.
  Channels channels(const RunMemory& memory, const Access& image, int64_t first, int64_t count,
                    std::byte* staged) const {
    return {memory.address(image) + first * image_size_ * size_,
            staged,
            count,
            image_size_,
            staging_.channel_size,
            sliding_.window.back().stride};
  }

  std::byte* response(const RunMemory& memory, int64_t channel, const StagedTile& tile) const {
    return memory.address(sliding_.y) + (channel * response_size_ + tile.first) * size_;
  }

  /// Staged memory is cleared before its first use too: stale bits in unused lanes could be slow subnormal numbers.
  static void clear(std::byte* memory, int64_t bytes) { std::memset(memory, 0, bytes); }

  SlidingWindow sliding_;
  WindowKernels kernels_;
  int64_t lanes_;
  int64_t size_;
  Staging staging_;
  int64_t slabs_;
  int64_t image_size_;  // of one channel, as is the next
  int64_t response_size_;
};

class ConvolutionKernel final : public StagedKernel {
 public:
  ConvolutionKernel(const SlidingWindow& sliding, const VectorKernels& kernels)
      : StagedKernel(sliding, kernels[sliding.dtype], tile_positions(sliding, kernels[sliding.dtype])),
        epilogue_(sliding.epilogue, kernels),
        groups_(sliding.image[1]),
        inputs_(sliding.image[2]),
        outputs_(sliding.response[2]),
        taps_(std::ssize(staging_.offsets)),
        work_(sliding.response.elements() * (inputs_ * taps_ / 2 + 1)) {
    for (int64_t input = 0; input < inputs_; ++input) {
      for (const int64_t offset : staging_.offsets) offsets_.push_back(input * staging_.channel_size + offset);
    }
    if (sliding.op != Op::conv_weight) return;
    const int64_t wanted = ceil_div(kVectorsPerSum * lanes_, staging_.tiles[0].count);
    const int64_t fitting = std::max<int64_t>(16 * kL2Bytes / staged_bytes(inputs_), 1);
    patches_ = std::min({wanted, fitting, kMaxPatches, sliding.image[0] * std::ssize(staging_.tiles)});
  }

  int64_t scratch_bytes() const override {
    const bool has_partial_sums = sliding_.op == Op::conv_weight;
    return all_staged_bytes() + (has_partial_sums ? round_up(groups_ * group_bytes(), 64) : epilogue_.scratch_bytes());
  }

  void run(const RunMemory& memory) const override {
    const int tasks = task_count(work_, memory.threads);
    parallel(tasks, [&](Task task) {
      std::byte* staged = memory.for_task(task.index).scratch;
      clear(staged, all_staged_bytes());
      if (sliding_.op == Op::conv_weight) return make_filter(memory, task, staged);
      // With few slabs, each task takes some of the result's channels from all of them.
      const bool by_slabs = slabs_ % task.count == 0 || slabs_ >= int64_t{4} * task.count;
      const Task slabs = by_slabs ? task : Task{0, 1};
      const Task part = by_slabs ? Task{0, 1} : task;
      for (int64_t slab = slabs.begin(slabs_); slab < slabs.end(slabs_); ++slab) {
        sliding_.op == Op::conv ? make_response(memory, slab, part, staged) : make_image(memory, slab, part, staged);
      }
    });
    if (sliding_.op != Op::conv_weight) return;
    for (int task = 1; task < tasks; ++task) {
      add_to(sliding_.dtype, sums(memory, 0), sums(memory, task), groups_ * group_bytes() / size_);
    }
  }

 private:
  static int64_t tile_positions(const SlidingWindow& sliding, const FloatKernels& kernels) {
    const int64_t copies =
        sliding.image[2] * sliding.window[0].size * sliding.window[2].size * sliding.window[1].stride;
    return std::clamp<int64_t>(kL2Bytes / size_of(sliding.dtype) / copies, 4 * kernels.product.panel_width, 2048);
  }

  int64_t all_staged_bytes() const { return patches_ * staged_bytes(inputs_); }
  int64_t group_bytes() const { return outputs_ * inputs_ * taps_ * size_; }

  /// Where a task adds up its part of the filter.
  std::byte* sums(const RunMemory& memory, int task) const {
    return task == 0 ? memory.address(sliding_.w) : memory.for_task(task).scratch + all_staged_bytes();
  }

  Filter filter(std::byte* weights, int64_t group) const {
    return {weights + group * group_bytes(), outputs_, inputs_ * taps_, offsets_, response_size_};
  }

  void make_response(const RunMemory& memory, int64_t slab, Task part, std::byte* staged) const {
    const int64_t first = part.begin(outputs_);
    Filter rows = filter(memory.address(sliding_.w), slab % groups_);
    rows.weights += first * rows.row_stride * size_;
    rows.rows = part.end(outputs_) - first;
    for (const StagedTile& tile : staging_.tiles) {
      kernels_.stage(channels(memory, sliding_.x, slab * inputs_, inputs_, staged), tile, 0);
      kernels_.respond(rows, {staged, response(memory, slab * outputs_ + first, tile), tile.count});
      epilogue_.run({memory.slots, staged + all_staged_bytes()}, slab / groups_, slab % groups_,
                    {first, first + rows.rows}, {tile.first, tile.first + tile.count});
    }
  }

  /// A few channels at a time, so that their staged sums stay in L1.
  void make_image(const RunMemory& memory, int64_t slab, Task part, std::byte* staged) const {
    const int64_t block = std::max<int64_t>(kL1Bytes / staged_bytes(1) / 2, 1) * 2;
    const int64_t begin = part.begin(inputs_);
    const int64_t end = part.end(inputs_);
    clear(channels(memory, sliding_.x, slab * inputs_ + begin, 0, staged).image, (end - begin) * image_size_ * size_);
    for (const StagedTile& tile : staging_.tiles) {
      for (int64_t first = begin; first < end; first += block) {
        const int64_t count = std::min(block, end - first);
        Filter columns = filter(memory.address(sliding_.w), slab % groups_);
        columns.weights += first * taps_ * size_;
        columns.offsets = columns.offsets.first(count * taps_);
        clear(staged, staged_bytes(count));
        kernels_.add_to_staged(columns, {staged, response(memory, slab * outputs_, tile), tile.count});
        kernels_.unstage(channels(memory, sliding_.x, slab * inputs_ + first, count, staged), tile);
      }
    }
    epilogue_.run({memory.slots, staged + all_staged_bytes()}, slab / groups_, slab % groups_, {begin, end},
                  {0, image_size_});
  }

  void make_filter(const RunMemory& memory, Task task, std::byte* staged) const {
    std::byte* weights = sums(memory, task.index);
    clear(weights, groups_ * group_bytes());
    const int64_t tiles = std::ssize(staging_.tiles);
    const int64_t per_group = sliding_.image[0] * tiles;
    const int64_t end = task.end(groups_ * per_group);
    std::array<Patch, kMaxPatches> patches;
    for (int64_t next = task.begin(groups_ * per_group); next < end;) {
      const int64_t group = next / per_group;
      const int64_t count = std::min({patches_, end - next, (group + 1) * per_group - next});
      for (int64_t index = 0; index < count; ++index, ++next) {
        const StagedTile& tile = staging_.tiles[next % tiles];
        const int64_t slab = next % per_group / tiles * groups_ + group;
        patches[index] = {staged + index * staged_bytes(inputs_), response(memory, slab * outputs_, tile), tile.count};
        kernels_.stage(channels(memory, sliding_.x, slab * inputs_, inputs_, patches[index].staged), tile, 0);
      }
      kernels_.add_to_weights(filter(weights, group), std::span(patches).first(count));
    }
  }

  ImageEpilogue epilogue_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t taps_;  // of one channel
  int64_t work_;
  std::vector<int64_t> offsets_;  // of every tap of every channel
  int64_t patches_ = 1;           // that are staged at once
};

class PoolKernel final : public StagedKernel {
 public:
  PoolKernel(const SlidingWindow& sliding, const FloatKernels& kernels)
      : StagedKernel(sliding, kernels, 1024), block_(std::clamp<int64_t>(kL1Bytes / 2 / staged_bytes(1), 1, slabs_)) {}

  int64_t scratch_bytes() const override { return 2 * staged_bytes(block_); }

  void run(const RunMemory& memory) const override {
    const int64_t work = sliding_.response.elements() * std::ssize(staging_.offsets) * 4;
    parallel(task_count(work, memory.threads), [&](Task task) {
      std::byte* staged = memory.for_task(task.index).scratch;
      clear(staged, scratch_bytes());
      for (int64_t first = task.begin(slabs_); first < task.end(slabs_); first += block_) {
        run_block(memory, first, std::min(block_, task.end(slabs_) - first), staged);
      }
    });
  }

 private:
  void run_block(const RunMemory& memory, int64_t first, int64_t count, std::byte* staged) const {
    const Op op = sliding_.op;
    const Channels keys = channels(memory, op == Op::max_pool ? sliding_.x : sliding_.w, first, count, staged);
    const Channels values = channels(memory, sliding_.x, first, count, staged + staged_bytes(block_));
    if (op == Op::pool_spread) clear(values.image, count * image_size_ * size_);
    for (const StagedTile& tile : staging_.tiles) {
      const Pool pool{keys.staged,      values.staged, response(memory, first, tile), tile.count,
                      staging_.offsets, count,         staging_.channel_size,         response_size_};
      kernels_.stage(keys, tile, -std::numeric_limits<double>::infinity());
      if (op == Op::max_pool) {
        kernels_.max_pool(pool);
      } else if (op == Op::pool_pick) {
        kernels_.stage(values, tile, 0);
        kernels_.pool_pick(pool);
      } else {
        clear(values.staged, staged_bytes(count));
        kernels_.pool_spread(pool);
        kernels_.unstage(values, tile);
      }
    }
  }

  int64_t block_;  // the slabs that are staged at once
};

}  // namespace

std::unique_ptr<CpuKernel> make_kernel(const SlidingWindow& sliding, const VectorKernels& kernels) {
  if (is_convolution(sliding.op)) {
    std::unique_ptr<CpuKernel> kernel = make_unfolded_kernel(sliding, kernels);
    if (kernel == nullptr) kernel = std::make_unique<ConvolutionKernel>(sliding, kernels);
    if (sliding.op != Op::conv_weight) return kernel;
    return with_guard(std::move(kernel), sliding, kernels[sliding.dtype]);
  }
  if (auto pairs = make_pair_kernel(sliding, kernels[sliding.dtype])) return pairs;
  return std::make_unique<PoolKernel>(sliding, kernels[sliding.dtype]);
}

}  // namespace weft::detail::cpu
