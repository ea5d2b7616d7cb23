#include "weft/ops/split.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"

namespace weft {

namespace {

/// Appends `count` equal parts of `x` to `parts`. The gradient of a slice is as large as what it was cut from, so
/// cutting a few ways at a time makes the whole gradient cost O(log count) passes over `x` instead of `count`.
void cut(const Tensor& x, int axis, std::int64_t count, std::vector<Tensor>& parts) {
  constexpr std::int64_t kWays = 4;
  if (count == 1) parts.push_back(x);
  if (count <= 1) return;
  const std::int64_t size = x.shape()[axis] / count;
  const std::int64_t group = detail::ceil_div(count, kWays);
  for (std::int64_t first = 0; first < count; first += group) {
    cut(slice(x, axis, first * size, (first + group) * size), axis, std::min(group, count - first), parts);
  }
}

std::vector<Tensor> slices(std::string_view caller, const Tensor& x, std::int64_t axis) {
  const int resolved = detail::resolve_axis(caller, axis, x.shape());
  std::vector<Tensor> parts;
  cut(x, resolved, x.shape()[resolved], parts);
  for (Tensor& part : parts) part = squeeze(part, resolved);
  return parts;
}

}  // namespace

std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis) { return slices("unstack", x, axis); }
std::vector<Tensor> eachslice(const Tensor& x, std::int64_t axis) { return slices("eachslice", x, axis); }

std::vector<Tensor> multigate(const Tensor& x, std::int64_t count, std::int64_t axis) {
  const int resolved = detail::resolve_axis("multigate", axis, x.shape());
  if (count < 1 || x.shape()[resolved] % count != 0) {
    detail::fail("multigate: axis {} of the shape {} does not divide into {} equal gates.", axis, x.shape(), count);
  }
  std::vector<Tensor> gates;
  cut(x, resolved, count, gates);
  return gates;
}

}  // namespace weft
