#pragma once
// The primitives of convolution and pooling, on operands that are laid out as ir/window.hpp says. The functions that
// users call are in nn.

#include "ops/batching.hpp"

namespace weft::detail {

/// Applies a window op, on operands of one dtype that have been checked.
Tensor apply_window(Op op, const Shape& shape, std::initializer_list<Tensor> operands, const WindowAxes& window);

/// `apply_batched` for a window op with at least one batched operand.
Tensor batched_window(const Instruction& instruction, std::span<const Batched> operands, std::int64_t size);

/// The keys by which `max_pool` of `x` chooses. They are above the padding, so that it never wins.
Tensor pool_keys(const Tensor& x, const WindowAxes& window);

}  // namespace weft::detail
