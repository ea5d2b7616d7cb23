#include "transform/cotangents.hpp"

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
  const Attributes& cut = node_of(slice).attributes;
  if (slices_ == nullptr && cut.step == 1) slices_ = std::make_unique<Slices>(Slices{cut.axis, {}});
  if (cut.step != 1 || slices_->axis != cut.axis || part.size() == 0) return add(pull_back(slice, 0, part));

  auto& kept = slices_->by_start;
  const auto end_of = [&](auto piece) { return piece->first + piece->second.shape()[cut.axis]; };
  const std::int64_t end = cut.start + part.shape()[cut.axis];
  const auto next = kept.lower_bound(cut.start);
  if (next != kept.end() && next->first == cut.start && end_of(next) == end) {
    next->second = widened(next->second) + part;
  } else if ((next != kept.end() && next->first < end) ||
             (next != kept.begin() && end_of(std::prev(next)) > cut.start)) {
    add(pull_back(slice, 0, part));
  } else {
    kept.emplace_hint(next, cut.start, std::move(part));
  }
}

Tensor Cotangent::take(const Tensor& node) {
  join_slices(node);
  Tensor total = std::move(total_);
  return total.defined() && is_half(node.dtype()) ? total.to(node.dtype()) : total;
}

void Cotangent::join_slices(const Tensor& node) {
  const std::unique_ptr<Slices> slices = std::move(slices_);
  if (slices == nullptr || slices->by_start.empty()) return;

  const int axis = slices->axis;
  const DType dtype = slices->by_start.begin()->second.dtype();
  std::vector<Tensor> parts;
  std::int64_t reached = 0;
  const auto skip_to = [&](std::int64_t start) {
    if (start > reached) parts.push_back(zeros(with_size(node.shape(), axis, start - reached), dtype));
  };
  for (const auto& [start, part] : slices->by_start) {
    skip_to(start);
    parts.push_back(beside(part, node.device()));
    reached = start + part.shape()[axis];
  }
  skip_to(node.shape()[axis]);
  add(parts.size() == 1 ? parts[0] : concat(parts, axis));
}

}  // namespace weft::detail
