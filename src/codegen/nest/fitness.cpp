#include "codegen/nest/fitness.hpp"

#include <algorithm>

#include "codegen/nest/operations.hpp"
#include "codegen/region.hpp"

namespace weft::detail {

bool can_generate(const Region& region) {
  return std::ranges::all_of(region.steps, [&](const Step& step) {
    return can_generate(step.op, step.operands.empty() ? step.dtype : region.steps[step.operands.back()].dtype,
                        step.dtype);
  });
}

Region normalised(Region region) {
  if (region.domain.empty()) {
    region.domain = {1};
    for (Strides* walk : all_strides(region)) *walk = {0};
  }
  const int last = region.domain.rank() - 1;
  if (region.axes != axis_bit(last) || region.domain[last] > kLongestRow) region.axes = 0;
  if (region.axes == 0) {
    for (Step& step : region.steps) step.reduced = false;
  }
  return region;
}

std::int64_t longest_float32_sum(const Region& region, int vector_bytes) {
  std::int64_t longest = 0;
  for (const Store& store : region.stores) {
    const Step& step = region.steps[store.step];
    if (!is_total(step) || step.op != Op::sum || step.dtype != DType::f32) continue;
    std::int64_t rows = 1;
    for (int axis = 0; axis + 1 < region.domain.rank(); ++axis)
      rows *= store.access.strides[axis] == 0 ? region.domain[axis] : 1;
    longest = std::max({longest, rows, store.access.strides[-1] == 0 ? region.domain[-1] * 4 / vector_bytes / 2 : 0});
  }
  return longest;
}

bool has_calls(const Region& region) { return std::ranges::any_of(region.steps, needs_call, &Step::op); }

}  // namespace weft::detail
