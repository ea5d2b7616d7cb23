#include "backend/cpu/runtime/kernel.hpp"

#include <algorithm>
#include <utility>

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
                                         const std::vector<bool>& fixed_slots) {
  const auto for_product = [&](const Product& product) {
    return make_kernel(product, vector, !fixed_slots.empty() && fixed_slots[product.b.slot]);
  };
  return std::visit(Overloaded{for_product, [&](const auto& work) { return make_kernel(work, vector); }}, kernel);
}

}  // namespace

KernelList::KernelList(const Plan& plan, const VectorKernels& vector, const std::vector<bool>& fixed_slots) {
  std::size_t row = 0;
  for (const Kernel& kernel : plan.kernels) {
    rows_.push_back(std::exchange(row, row + table_rows(kernel)));
    CpuKernel& made = *kernels_.emplace_back(choose_kernel(kernel, vector, fixed_slots));
    if (!fixed_slots.empty()) prepared_bytes += made.keep_prepared(fixed_slots, prepared_bytes);
    scratch_bytes = std::max(scratch_bytes, made.scratch_bytes());
    shared_bytes = std::max(shared_bytes, made.shared_bytes());
  }
}

void KernelList::prepare(const RunMemory& memory) const {
  if (prepared_bytes == 0) return;
  for (const auto& kernel : kernels_) kernel->prepare(memory);
}

void KernelList::run_timed(const RunMemory& memory, std::size_t first, std::size_t last) const {
  RunMemory inner = memory;
  for (std::size_t index = first; index < last; ++index) {
    inner.times = memory.times + rows_[index] + 1;
    memory.times[rows_[index]].add([&] { kernels_[index]->run(inner); });
  }
}

void add_to(DType dtype, std::byte* totals, const std::byte* terms, std::int64_t count) {
  const auto add = [&]<class T>(T* to) {
    std::transform(to, to + count, reinterpret_cast<const T*>(terms), to, std::plus());
  };
  dtype == DType::f32 ? add(reinterpret_cast<float*>(totals)) : add(reinterpret_cast<double*>(totals));
}

}  // namespace weft::detail::cpu
