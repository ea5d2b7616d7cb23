#include "transform/autodiff/cotangents.hpp"

#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

void Cotangent::add(Tensor part) {
  if (part.defined()) total_ = total_.defined() ? widened(total_) + part : std::move(part);
}

void Cotangent::add_through_slice(const Tensor& slice, Tensor part) {
  // It bounds the memory that the parts hold, as a multiple of the whole.
  constexpr std::size_t kMostLayers = 16;
  const auto& cut = node_of(slice).attributes.as<SliceRange>();
  if (cut.step != 1 || part.size() == 0) return add(pull_back(slice, 0, part));
  for (Layer& layer : layers_) {
    if (layer.axis == cut.axis && layer.take(cut.start, part)) return;
  }
  if (layers_.size() == kMostLayers) {
    add(layers_.front().joined(node_of(slice).inputs[0]));
    layers_.erase(layers_.begin());
  }
  layers_.emplace_back(Layer{cut.axis}).take(cut.start, part);
}

Tensor Cotangent::take(const Tensor& node) {
  for (const Layer& layer : std::exchange(layers_, {})) add(layer.joined(node));
  Tensor total = std::move(total_);
  return total.defined() && is_half(node.dtype()) ? total.to(node.dtype()) : total;
}

bool Cotangent::Layer::take(std::int64_t start, Tensor& part) {
  const auto end_of = [&](auto piece) { return piece->first + piece->second.shape()[axis]; };
  const std::int64_t end = start + part.shape()[axis];
  const auto next = by_start.lower_bound(start);
  if (next != by_start.end() && next->first == start && end_of(next) == end) {
    next->second = widened(next->second) + part;
    return true;
  }
  if ((next != by_start.end() && next->first < end) || (next != by_start.begin() && end_of(std::prev(next)) > start))
    return false;
  by_start.emplace_hint(next, start, std::move(part));
  return true;
}

Tensor Cotangent::Layer::joined(const Tensor& node) const {
  const DType dtype = by_start.begin()->second.dtype();
  std::vector<Tensor> parts;
  std::int64_t reached = 0;
  const auto skip_to = [&](std::int64_t start) {
    if (start > reached) parts.push_back(zeros(with_size(node.shape(), axis, start - reached), dtype));
  };
  for (const auto& [start, part] : by_start) {
    skip_to(start);
    parts.push_back(beside(part, node.device()));
    reached = start + part.shape()[axis];
  }
  skip_to(node.shape()[axis]);
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

}  // namespace weft::detail
