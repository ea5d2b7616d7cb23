// The kernels that run other code: a Plan again and again, or a function of the host's.

#include <utility>

#include "backend/cpu/kernel.hpp"
#include "backend/cpu/parallel.hpp"

namespace weft::detail::cpu {

namespace {

/// Its scratch memory holds the body's table of slots, and then the scratch memory of the body's kernels.
class RepeatKernel final : public CpuKernel {
 public:
  RepeatKernel(const Repeat& repeat, const VectorKernels& kernels)
      : repeat_(repeat), table_bytes_(slot_table_bytes(*repeat.body)), body_(*repeat.body, kernels) {
    repeat_.body = nullptr;
    for (std::size_t slot = 0; slot < repeat.arguments.size(); ++slot) {
      if (const std::int64_t step = repeat.arguments[slot].step; step != 0) {
        moving_.emplace_back(slot, repeat.reverse ? -step : step);
      }
    }
  }

  std::int64_t scratch_bytes() const override { return table_bytes_ + body_.scratch_bytes; }

  void run(const RunMemory& outer) const override {
    const std::int64_t steps =
        repeat_.limit == Limit::count ? *reinterpret_cast<std::int64_t*>(outer.address(repeat_.count)) : repeat_.length;
    const std::int64_t first = repeat_.reverse ? steps - 1 : 0;
    auto* slots = reinterpret_cast<std::intptr_t*>(outer.scratch) + 1;
    std::intptr_t* next = slots + Origin::kFailure;
    *next++ = outer.slots[Origin::kFailure];
    for (const auto& [access, step, is_written] : repeat_.arguments) {
      *next++ = access.slot < 0 ? 0 : outer.slots[access.slot] + access.offset + first * step;
    }
    RunMemory memory = outer;
    memory.slots = slots;
    memory.scratch += table_bytes_;

    const auto goes_on = [&](std::int64_t step) {
      return repeat_.limit == Limit::condition ? *reinterpret_cast<const bool*>(slots[0]) : step < steps;
    };
    for (std::int64_t step = 0; goes_on(step) && !memory.has_failed(); ++step) {
      body_.run(memory);
      for (const auto& [slot, bytes] : moving_) slots[slot] += bytes;
    }
  }

 private:
  Repeat repeat_;
  std::int64_t table_bytes_;
  KernelList body_;
  std::vector<std::pair<std::size_t, std::int64_t>> moving_;  // the slots that change, and by how much per step
};

class HostKernel final : public CpuKernel {
 public:
  explicit HostKernel(HostCall call) : call_(std::move(call)) {}

  std::int64_t scratch_bytes() const override { return 0; }

  void run(const RunMemory& memory) const override {
    if (memory.has_failed()) return;
    const auto borrow = [&](const std::vector<HostCall::Argument>& arguments) {
      std::vector<Array> arrays;
      for (const auto& [spec, access] : arguments) {
        Array& array = arrays.emplace_back(Array{spec, {contiguous_strides(spec.shape)}, std::make_shared<Buffer>()});
        array.buffer->data = access.slot < 0 ? nullptr : memory.address(access);
        array.buffer->bytes = array.bytes();
      }
      return arrays;
    };
    const FloatMode callers(memory.callers_mode);
    call_.definition->function(borrow(call_.operands), borrow(call_.results));
  }

 private:
  HostCall call_;
};

std::size_t table_rows(const Kernel& kernel) {
  std::size_t rows = 1;
  if (const auto* repeat = std::get_if<Repeat>(&kernel)) {
    for (const Kernel& inner : repeat->body->kernels) rows += table_rows(inner);
  }
  return rows;
}

}  // namespace

void KernelList::run_timed(const RunMemory& memory, std::size_t first, std::size_t last) const {
  RunMemory inner = memory;
  for (std::size_t index = first; index < last; ++index) {
    inner.times = memory.times + rows[index] + 1;
    memory.times[rows[index]].add([&] { kernels[index]->run(inner); });
  }
}

KernelList::KernelList(const Plan& plan, const VectorKernels& vector) {
  std::size_t row = 0;
  for (const Kernel& kernel : plan.kernels) {
    rows.push_back(std::exchange(row, row + table_rows(kernel)));
    kernels.push_back(std::visit([&](const auto& work) { return make_kernel(work, vector); }, kernel));
    scratch_bytes = std::max(scratch_bytes, kernels.back()->scratch_bytes());
  }
}

std::unique_ptr<CpuKernel> make_kernel(const Repeat& repeat, const VectorKernels& kernels) {
  return std::make_unique<RepeatKernel>(repeat, kernels);
}

std::unique_ptr<CpuKernel> make_kernel(const HostCall& call, const VectorKernels& /*kernels*/) {
  return std::make_unique<HostKernel>(call);
}

}  // namespace weft::detail::cpu
