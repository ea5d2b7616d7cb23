#include "backend/cpu/runtime/kernel.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/generated/kernels.hpp"
#include "backend/cpu/interpreter/scalar_loops.hpp"

namespace weft::detail::cpu {

namespace {

std::size_t table_rows(const Kernel& kernel) {
  std::size_t rows = 1;
  if (const auto* loop = std::get_if<PlanLoop>(&kernel)) {
    for (const Kernel& inner : loop->body->kernels) rows += table_rows(inner);
  }
  return rows;
}

std::unique_ptr<CpuKernel> choose_kernel(const Kernel& kernel, const VectorKernels& vector,
                                         const std::vector<bool>& fixed_slots, CodePool* pool,
                                         bool generates_products) {
  const auto for_region = [&](const Region& region) {
    std::unique_ptr<CpuKernel> generated = pool != nullptr ? generate_kernel(region, *pool) : nullptr;
    return generated != nullptr ? std::move(generated) : make_kernel(region, vector);
  };
  const auto for_loop = [&](const PlanLoop& loop) {
    std::unique_ptr<CpuKernel> generated = pool != nullptr ? generate_kernel(loop, *pool) : nullptr;
    return generated != nullptr ? std::move(generated) : make_kernel(loop, vector, pool);
  };
  const auto for_product = [&](const Product& product) {
    if (auto generated = pool != nullptr && generates_products ? generate_kernel(product, *pool) : nullptr)
      return generated;
    return make_kernel(product, vector, !fixed_slots.empty() && fixed_slots[product.b.slot], pool);
  };
  const auto for_other = [&](const auto& work) { return make_kernel(work, vector); };
  return std::visit(Overloaded{for_region, for_loop, for_product, for_other}, kernel);
}

}  // namespace

std::vector<std::size_t> first_rows(const Plan& plan) {
  std::vector<std::size_t> rows;
  std::size_t row = 0;
  for (const Kernel& kernel : plan.kernels) rows.push_back(std::exchange(row, row + table_rows(kernel)));
  return rows;
}

KernelList::KernelList(const Plan& plan, const VectorKernels& vector, const std::vector<bool>& fixed_slots,
                       CodePool* outer_pool, bool generates_products)
    : rows_(first_rows(plan)) {
  if (outer_pool == nullptr && plan.generated_vector_bytes > 0)
    pool_ = std::make_shared<CodePool>(plan.generated_vector_bytes);
  if (pool_ != nullptr && !fixed_slots.empty()) {
    if (auto whole = generate_kernel(plan, fixed_slots, *pool_)) kernels_.push_back(std::move(whole));
  }
  for (const Kernel& kernel : std::span(plan.kernels).first(kernels_.empty() ? plan.kernels.size() : 0)) {
    kernels_.push_back(
        choose_kernel(kernel, vector, fixed_slots, pool_ != nullptr ? pool_.get() : outer_pool, generates_products));
  }
  for (const auto& made : kernels_) {
    if (!fixed_slots.empty()) prepared_bytes += made->keep_prepared(fixed_slots, prepared_bytes);
    prepared_offsets.push_back(prepared_bytes);
    scratch_bytes = std::max(scratch_bytes, made->scratch_bytes());
    shared_bytes = std::max(shared_bytes, made->shared_bytes());
  }
  if (pool_ != nullptr) pool_->seal();
}

void KernelList::prepare(const RunMemory& memory) const {
  if (prepared_bytes == 0) return;
  for (const auto& kernel : kernels_) kernel->prepare(memory);
}

void KernelList::run_apart(const RunMemory& memory, std::size_t first, std::size_t last) const {
  RunMemory inner = memory;
  inner.prepared_by_kernel = nullptr;
  for (std::size_t index = first; index < last; ++index) {
    if (memory.prepared_by_kernel != nullptr) inner.prepared = memory.prepared_by_kernel[index];
    if (memory.times == nullptr) {
      kernels_[index]->run(inner);
      continue;
    }
    inner.times = memory.times + rows_[index] + 1;
    memory.times[rows_[index]].add([&] { kernels_[index]->run(inner); });
  }
}

void run_loop(LoopFunction function, DType dtype, std::byte* to, std::byte* from, std::int64_t count) {
  const std::array<TileView, 2> views{
      {{reinterpret_cast<std::intptr_t>(to), 0}, {reinterpret_cast<std::intptr_t>(from), 0}}};
  function({.out = 0, .in = {1}, .parameters = {size_of(dtype)}}, views.data(), 1, count);
}

void combine_totals(const Totals& totals, DType dtype, const RunMemory& memory, int tasks) {
  std::byte* all = memory.scratch + totals.offset;
  const LoopFunction adder = accumulate_loop(totals.op, dtype);
  for (int task = 1; task < tasks; ++task) {
    std::byte* own = memory.for_task(task).scratch + totals.offset;
    if (totals.op == Op::sum && is_floating(dtype)) {
      add_to(dtype, all, own, totals.count);
    } else {
      run_loop(adder, dtype, all, own, totals.count);
    }
  }
  run_loop(cast_loop(dtype, totals.dtype), dtype, memory.address(totals.result), all, totals.count);
}

void add_to(DType dtype, std::byte* totals, const std::byte* terms, std::int64_t count) {
  const auto add = [&]<class T>(T* to) {
    std::transform(to, to + count, reinterpret_cast<const T*>(terms), to, std::plus());
  };
  dtype == DType::f32 ? add(reinterpret_cast<float*>(totals)) : add(reinterpret_cast<double*>(totals));
}

}  // namespace weft::detail::cpu
