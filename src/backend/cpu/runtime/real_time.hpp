#pragma once

// A Plan for a caller that may not allocate or wait. It runs on that caller's thread, in a Context made beforehand.

#include "backend/cpu/runtime/kernel.hpp"
#include "backend/plan_summary.hpp"
#include "platform/float_mode.hpp"

namespace weft::detail::cpu {

class RealTimePlan {
 public:
  /// The first `update_count` inputs are overwritten by as many outputs. The next `fixed_count` seldom change, so
  /// products keep them packed.
  RealTimePlan(const Program& program, int update_count, int fixed_count);

  /// The form in which the kernels read some of the fixed inputs.
  struct Packed {
    /// One for all the kernels, or if that would be large one for each, which other Plans may share.
    std::vector<std::shared_ptr<Buffer>> buffers;
    /// As in RunMemory, or empty.
    std::vector<std::byte*> by_kernel;
  };
  Packed pack(std::span<const Array> fixed) const;

  const PlanSummary& summary() const { return summary_; }

  /// All the memory that a run writes, but for its outputs. Its pages have been touched.
  class Context {
   public:
    explicit Context(const RealTimePlan& plan);

    void bind_fixed(std::span<const Array> fixed, const Packed& packed) noexcept;
    /// Where to put the addresses of the updates.
    std::intptr_t* updates() const noexcept { return slots_; }
    /// Where to put the addresses of the inputs after the fixed ones, and then those of the other outputs.
    std::intptr_t* arguments() const noexcept { return slots_ + plan_.end_of_fixed_; }

    Failure run() noexcept {
      *failure_ = {};
      const FloatMode mode(FloatMode::WithoutTraps{});
      memory_.times = plan_.summary_.times();
      plan_.list_.run(memory_, 0, plan_.checked_after_);
      if (failure_->check < 0) plan_.list_.run(memory_, plan_.checked_after_, plan_.list_.size());
      return *failure_;
    }

   private:
    const RealTimePlan& plan_;
    std::shared_ptr<Buffer> buffer_;
    Failure* failure_;
    std::intptr_t* slots_;
    RunMemory memory_{};
  };

 private:
  RealTimePlan(const Plan& plan, int fixed_count);

  int update_count_;
  int end_of_fixed_;
  KernelList list_;
  std::vector<Array> constants_;
  PlanSummary summary_;
  std::size_t checked_after_;  // 0 if no kernel overwrites an input, so that none needs to wait for the checks
  int first_constant_slot_;
  std::int64_t slot_bytes_;
  std::int64_t arena_bytes_;
};

/// Zeros, so that no later use meets a page fault.
std::shared_ptr<Buffer> allocate_touched(std::int64_t bytes);

}  // namespace weft::detail::cpu
