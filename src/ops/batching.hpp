#pragma once

// How each primitive acts on a batch of examples. The batch is always the first axis.

#include "ir/program.hpp"
#include "tensor/node.hpp"

namespace weft::detail {

/// A value for each example, or one that they all share.
struct Batched {
  Tensor tensor{};
  bool has_batch = false;

  /// With a batch axis, which repeats a shared value.
  Tensor expanded(std::int64_t size) const;
};

/// Applies an instruction that is not compound to `size` examples. Its Spec is that of one example's result.
Batched apply_batched(const Instruction& instruction, std::span<const Batched> operands, std::int64_t size);

/// A view with the axis `from` at position `to`.
Tensor with_axis_moved(const Tensor& x, int from, int to);

/// `x`, whose first axis is a batch, with axes of size 1 after that until each example has `rank` axes.
Tensor with_example_rank(const Tensor& x, int rank);

}  // namespace weft::detail
