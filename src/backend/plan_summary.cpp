#include "backend/plan_summary.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace weft::detail {

namespace {

double bytes_behind(const Access& access, const Shape& domain, DType dtype) {
  auto bytes = static_cast<double>(size_of(dtype));
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (access.strides[axis] != 0) bytes *= static_cast<double>(domain[axis]);
  }
  return bytes;
}

/// Adds a region's ops to the name, and its work to the counts.
KernelProfile with_steps(KernelProfile row, const Region& region) {
  constexpr int kMostNamed = 10;
  int ops = 0;
  for (const Step& step : region.steps) {
    if (step.access.slot >= 0) row.bytes += bytes_behind(step.access, region.domain, step.dtype);
    if (kind_of(step.op) == OpKind::source || step.op == Op::matmul) continue;
    if (++ops <= kMostNamed) row.name += fmt::format("{} {}", ops == 1 ? ":" : "", name_of(step.op));
    const bool is_per_row = step.reduced && kind_of(step.op) != OpKind::reduction;
    if (step.op != Op::copy) row.flops += static_cast<double>(extent(region.domain, is_per_row ? ~region.axes : ~0U));
  }
  if (ops > kMostNamed) row.name += fmt::format(" and {} more", ops - kMostNamed);
  for (const Store& store : region.stores) {
    row.bytes += bytes_behind(store.access, region.domain, region.steps[store.step].dtype);
  }
  return row;
}

KernelProfile row_for(const Region& region) {
  const std::string result = region.axes == 0 ? "" : fmt::format(" to {}", reduced_shape(region.domain, region.axes));
  if (std::ranges::any_of(region.stores, [](const Store& store) { return store.index >= 0; }))
    return with_steps({fmt::format("scatter {}", region.domain)}, region);
  const bool only_copies = std::ranges::all_of(region.steps, [](const Step& step) { return step.operands.empty(); });
  return with_steps({fmt::format("{} {}{}", only_copies ? "copy" : "region", region.domain, result)}, region);
}

KernelProfile row_for(const Product& product) {
  const Shape& domain = product.epilogue.domain;
  const int last = domain.rank() - 1;
  return with_steps(
      {.name = fmt::format("product {} depth {}", domain, product.depth),
       .flops = 2 * static_cast<double>(domain.elements()) * static_cast<double>(product.depth),
       .bytes = bytes_behind(product.a, with_size(domain, last, product.depth), product.operand_dtype) +
                bytes_behind(product.b, with_size(domain, last - 1, product.depth), product.operand_dtype)},
      product.epilogue);
}

KernelProfile row_for(const Scatter& scatter) {
  const auto updates = static_cast<double>(scatter.domain.elements());
  return {.name = fmt::format("{} {}", scatter.adds ? "scatter_add" : "put", scatter.domain),
          .flops = updates,
          .bytes = 2 * updates * static_cast<double>(size_of(scatter.dtype)) +
                   bytes_behind(scatter.indices, scatter.domain, DType::i64)};
}

KernelProfile row_for(const SlidingWindow& sliding) {
  const auto taps = static_cast<double>(sliding.image[2] * sliding.taps());
  const auto image = static_cast<double>(sliding.image.elements());
  const auto response = static_cast<double>(sliding.response.elements());
  const double filter = taps * static_cast<double>(sliding.response[1] * sliding.response[2]);
  const double third = is_convolution(sliding.op) ? filter : (sliding.op == Op::max_pool ? 0 : image);
  const auto as_given = [&](const Shape& shape) {
    const AxisMask unused = unit_axes(sliding.image) & unit_axes(sliding.response) & ~axis_bit(0);
    return without_axes(shape, unused);
  };
  return with_steps({.name = fmt::format("{}, input {}, output {}", name_of(sliding.op), as_given(sliding.image),
                                         as_given(sliding.response)),
                     .flops = response * taps * (is_convolution(sliding.op) ? 2 : 1),
                     .bytes = (image + response + third) * static_cast<double>(size_of(sliding.dtype))},
                    sliding.epilogue);
}

KernelProfile row_for(const HostCall& call) { return {fmt::format("{} on the host", call.definition->name)}; }

KernelProfile row_for(const PlanLoop& loop) {
  if (loop.is_parallel) return {fmt::format("loop over {} blocks of rows", loop.length)};
  return {loop.limit == Limit::length ? fmt::format("loop of {} steps", loop.length) : "loop"};
}

/// Returns the work of one run of the Plan. That of a loop whose length is not fixed counts as none.
KernelProfile add_rows(const Plan& plan, int depth, std::vector<KernelProfile>& rows) {
  KernelProfile total;
  for (const Kernel& kernel : plan.kernels) {
    const std::size_t index = rows.size();
    rows.push_back(std::visit([](const auto& work) { return row_for(work); }, kernel));
    rows[index].depth = depth;
    if (const auto* loop = std::get_if<PlanLoop>(&kernel)) {
      const KernelProfile step = add_rows(*loop->body, depth + 1, rows);
      const double steps = loop->limit == Limit::length ? static_cast<double>(loop->length) : 0;
      rows[index].flops = steps * step.flops;
      rows[index].bytes = steps * step.bytes;
    }
    total.flops += rows[index].flops;
    total.bytes += rows[index].bytes;
  }
  return total;
}

/// With `as_one`, there is one row for the whole Plan.
KernelTable describe_kernels(const Plan& plan, bool as_one) {
  std::vector<KernelProfile> rows;
  KernelProfile total = add_rows(plan, 0, rows);
  total.name = fmt::format("{} kernels", rows.size());
  return std::make_shared<const std::vector<KernelProfile>>(as_one ? std::vector{total} : std::move(rows));
}

}  // namespace

std::string describe(const Kernel& kernel) {
  return std::visit([](const auto& work) { return row_for(work).name; }, kernel);
}

PlanSummary::PlanSummary(const Plan& plan, const Target& target, Effort effort)
    : checks(plan.checks),
      table(effort == Effort::replayed ? describe_kernels(plan, target.concurrent_kernels) : nullptr),
      kernel_count(plan.kernels.size()),
      arena_bytes(plan.arena_bytes) {}

}  // namespace weft::detail
