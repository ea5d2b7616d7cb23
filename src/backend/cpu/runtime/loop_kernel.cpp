// Runs a Plan again and again: in order, or for a parallel loop with a share of the steps on each thread.

#include <algorithm>
#include <cstring>

#include "backend/cpu/runtime/kernel.hpp"
#include "codegen/nest/loop.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

std::vector<bool> fixed_slots(const PlanLoop& loop) {
  std::vector<bool> fixed;
  for (const PlanLoop::Argument& argument : loop.arguments) {
    fixed.push_back(loop.length != 1 && argument.step == 0 && !argument.is_written);
  }
  return fixed;
}

/// A task's scratch memory holds the body's table of slots, the stretches to fetch, and the scratch memory of the
/// body's kernels. In a parallel loop it goes on with the body's shared memory, and the task's own carries and arena.
class LoopKernel final : public CpuKernel {
 public:
  LoopKernel(const PlanLoop& loop, const VectorKernels& kernels, CodePool* pool)
      : loop_(loop),
        table_bytes_(slot_table_bytes(*loop.body)),
        body_(*loop.body, kernels, fixed_slots(loop), pool, !outgrows_cache(loop)) {
    loop_.body = nullptr;
    int64_t moving_bytes = 0;
    for (std::size_t slot = 0; slot < loop.arguments.size(); ++slot) {
      const PlanLoop::Argument& argument = loop.arguments[slot];
      if (argument.step != 0) moving_.push_back({slot, loop.reverse ? -argument.step : argument.step, argument.bytes});
      if (argument.step != 0) moving_bytes += argument.bytes;
    }
    looks_ahead_ = moving_bytes <= kL2Bytes && moving_bytes * loop.length > 2 * kL2Bytes;
    head_bytes_ = table_bytes_ + round_up(std::ssize(moving_) * int64_t{sizeof(Lookahead::Stretch)}, 64);
    scratch_bytes_ = head_bytes_ + body_.scratch_bytes;
    if (!loop.is_parallel) return;

    scratch_bytes_ += body_shared_bytes();
    for (std::size_t slot = 0; slot < loop.arguments.size(); ++slot) {
      const PlanLoop::Argument& argument = loop.arguments[slot];
      if (!argument.is_written || argument.step != 0) continue;
      own_.push_back({slot, scratch_bytes_, argument.bytes});
      scratch_bytes_ += round_up(argument.bytes, 64);
    }
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }
  int64_t shared_bytes() const override { return loop_.is_parallel ? 0 : body_shared_bytes(); }

  void run(const RunMemory& memory) const override {
    if (loop_.is_parallel) return run_in_parallel(memory);
    const bool is_counted = loop_.limit == Limit::count;
    const int64_t steps = is_counted ? *reinterpret_cast<int64_t*>(memory.address(loop_.count)) : loop_.length;
    run_steps(memory, bind(memory, loop_.reverse ? steps - 1 : 0), steps);
  }

 private:
  struct Part {
    std::size_t slot;
    int64_t offset;  // from one step to the next, or from the start of a task's scratch memory
    int64_t bytes;
  };

  /// What the body's kernels keep prepared comes first.
  int64_t body_shared_bytes() const { return body_.prepared_bytes + body_.shared_bytes; }

  /// Makes the body's table of slots, for the step at `position`.
  std::intptr_t* bind(const RunMemory& outer, int64_t position) const {
    auto* slots = reinterpret_cast<std::intptr_t*>(outer.scratch) + 1;
    std::intptr_t* next = slots + Origin::kFailure;
    *next++ = outer.slots[Origin::kFailure];
    for (const PlanLoop::Argument& argument : loop_.arguments) {
      const Access& access = argument.access;
      *next++ = access.slot < 0 ? 0 : outer.slots[access.slot] + access.offset + position * argument.step;
    }
    return slots;
  }

  void run_steps(RunMemory memory, std::intptr_t* slots, int64_t steps) const {
    const std::span stretches(reinterpret_cast<Lookahead::Stretch*>(memory.scratch + table_bytes_), moving_.size());
    Lookahead lookahead;
    if (looks_ahead_) memory.lookahead = &lookahead;
    memory.slots = slots;
    memory.scratch += head_bytes_;
    memory.prepared = memory.shared;
    memory.shared += body_.prepared_bytes;

    const auto goes_on = [&](int64_t step) {
      return loop_.limit == Limit::condition ? *reinterpret_cast<const bool*>(slots[0]) : step < steps;
    };
    for (int64_t step = 0; goes_on(step) && !memory.has_failed(); ++step) {
      if (step == 0) body_.prepare(memory);
      if (looks_ahead_) {
        std::ranges::transform(moving_, stretches.begin(), [&](const Part& part) {
          return Lookahead::Stretch{slots[part.slot] + part.offset, slots[part.slot] + part.offset + part.bytes};
        });
        lookahead.pending = stretches.first(step + 1 < steps ? stretches.size() : 0);
      }
      body_.run(memory);
      for (const Part& part : moving_) slots[part.slot] += part.offset;
    }
  }

  void run_in_parallel(const RunMemory& outer) const {
    // With far more threads than steps, each kernel does better to use them all.
    const int tasks =
        4 * loop_.length < outer.threads ? 1 : static_cast<int>(std::min<int64_t>(outer.threads, loop_.length));
    parallel(tasks, [&](Task task) {
      RunMemory memory = outer;
      memory.scratch = outer.for_task(task.index).scratch;
      memory.shared = memory.scratch + head_bytes_ + body_.scratch_bytes;
      if (tasks > 1) memory.threads = 1;
      std::intptr_t* slots = bind(memory, task.begin(loop_.length));
      if (task.index > 0) {
        memory.times = nullptr;
        memory.lookahead = nullptr;
        for (const Part& part : own_) slots[part.slot] = reinterpret_cast<std::intptr_t>(memory.scratch + part.offset);
        for (const Part& part : carries()) std::memset(memory.scratch + part.offset, 0, part.bytes);
      }
      run_steps(memory, slots, task.end(loop_.length) - task.begin(loop_.length));
    });
    if (tasks > 1) add_up(outer, tasks);
  }

  /// The last of a task's own parts is the arena.
  std::span<const Part> carries() const { return std::span(own_).first(own_.size() - 1); }

  void add_up(const RunMemory& memory, int tasks) const {
    int64_t bytes = 0;
    for (const Part& part : carries()) bytes += part.bytes;
    parallel(task_count(bytes * tasks, tasks), [&](Task share) {
      for (const Part& part : carries()) {
        const PlanLoop::Argument& carry = loop_.arguments[part.slot];
        const int64_t size = size_of(carry.dtype);
        const int64_t first = share.begin(part.bytes / size) * size;
        const int64_t count = share.end(part.bytes / size) - first / size;
        for (int task = 1; task < tasks; ++task) {
          add_to(carry.dtype, memory.address(carry.access) + first, memory.for_task(task).scratch + part.offset + first,
                 count);
        }
      }
    });
  }

  PlanLoop loop_;
  int64_t table_bytes_;
  KernelList body_;
  std::vector<Part> moving_;
  std::vector<Part> own_;
  bool looks_ahead_ = false;
  int64_t head_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<CpuKernel> make_kernel(const PlanLoop& loop, const VectorKernels& kernels, CodePool* pool) {
  return std::make_unique<LoopKernel>(loop, kernels, pool);
}

}  // namespace weft::detail::cpu
