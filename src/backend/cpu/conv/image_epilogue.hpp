#pragma once

#include <algorithm>

#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

/// Runs a convolution's epilogue on each part of its result as soon as that part is finished, and so still in the
/// cache.
class ImageEpilogue {
 public:
  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  ImageEpilogue(const Region& epilogue, const VectorKernels& kernels) {
    if (epilogue.stores.empty()) return;
    const std::int64_t columns = std::min<std::int64_t>(epilogue.domain[-1], 1024);
    program_ = translate(epilogue, {std::min(2048 / columns, epilogue.domain[-2]), columns}, kernels, Rows::may_be_cut);
  }

  std::int64_t scratch_bytes() const { return program_.scratch_bytes; }

  void run(const TaskMemory& memory, std::int64_t example, std::int64_t group, Range channels, Range positions) const {
    if (program_.loops.empty()) return;
    const std::array outer{example, group};
    const auto [rows, columns] = program_.tile;
    for (std::int64_t row = channels.begin; row < channels.end; row += rows) {
      for (std::int64_t column = positions.begin; column < positions.end; column += columns) {
        const TileShape shape{std::min(rows, channels.end - row), std::min(columns, positions.end - column)};
        program_.run(memory, {outer.data(), row, column, shape});
      }
    }
  }

 private:
  TileProgram program_;
};

}  // namespace weft::detail::cpu
