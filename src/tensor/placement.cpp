#include "tensor/placement.hpp"

#include <algorithm>

namespace weft::detail {

namespace {

/// A larger tensor on the CPU was probably left there by mistake, and copying it for each op would be slow.
constexpr std::int64_t kLargestMovedConstant = 256;

bool is_small_constant(const Tensor& x) {
  const Node& node = node_of(x);
  return x.device().is_cpu() && node.has_data() && !node.value.is_filled() && !node.value.is_live() &&
         !node.scopes.any_open() && x.size() <= kLargestMovedConstant;
}

}  // namespace

std::optional<std::vector<Tensor>> with_constants_moved(std::span<const Tensor> tensors) {
  const auto on_gpu = std::ranges::find_if(tensors, [](const Tensor& x) { return !x.device().is_cpu(); });
  if (on_gpu == tensors.end() || std::ranges::none_of(tensors, is_small_constant)) return std::nullopt;
  std::vector<Tensor> moved;
  for (const Tensor& x : tensors) moved.push_back(is_small_constant(x) ? apply_transfer(x, on_gpu->device()) : x);
  return moved;
}

}  // namespace weft::detail
