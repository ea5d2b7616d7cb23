#pragma once

// The definitions of the compound ops that a back end runs: loops, and functions on the host.

#include <functional>

#include "ir/program.hpp"
#include "ir/routine.hpp"

namespace weft::detail {

/// What ends a loop.
enum class Limit : std::uint8_t {
  length,
  /// A last int64 operand, at most the length. The rest of each stacked result is left unwritten.
  count,
  /// The first carry, a bool. The second counts the steps, until a pass drops it. Nothing is scanned or stacked.
  condition,
};

/// A loop over the examples of a batch, or over blocks of them, is a single GPU kernel. This says who takes each.
enum class Residence : std::uint8_t {
  none,
  block,   // a block of threads, which runs the step's kernels one after the other
  thread,  // one thread
};

/// `scan`, `while_loop` and each branch of `cond`.
struct LoopDefinition final : Definition {
  /// From (carries, a slice of each scanned operand, captures) to (carries, a slice of each stacked result).
  /// It has no constants: they are among the captures.
  Program body;
  int carry_count = 0;
  int scanned_count = 0;
  /// The first axis of what is scanned and stacked. Under a condition, the most steps, or negative if unknown.
  std::int64_t length = 0;
  Limit limit = Limit::length;
  /// Whether the steps go from the last position to the first.
  bool reverse = false;
  /// Whether a step only adds to the carries, and cannot fail. Then the steps may run at the same time.
  bool is_parallel = false;
  Residence residence = Residence::none;
  /// Whether reverse mode made it. Its sums over a batch are then gradients, which may be found example by example.
  bool is_backward = false;
  /// Whether the body is known to be simple, with its loops joined, at every depth.
  bool is_tidy = false;

  /// The same kind of loop around another body.
  std::shared_ptr<LoopDefinition> with_body(Program other, int carries, int scanned) const;
};

/// A loop's operands, or anything that there is one of per operand.
template <class T>
struct LoopOperands {
  std::vector<T> carries{};
  std::vector<T> scanned{};
  std::vector<T> captures{};
  std::vector<T> count{};  // one under Limit::count

  static LoopOperands split(const LoopDefinition& loop, const std::vector<T>& all) {
    const auto scanned = all.begin() + loop.carry_count;
    const auto captures = scanned + loop.scanned_count;
    const auto count = all.begin() + loop.body.input_count;
    return {{all.begin(), scanned}, {scanned, captures}, {captures, count}, {count, all.end()}};
  }

  std::vector<T> joined() const {
    std::vector<T> all = carries;
    for (const auto* part : {&scanned, &captures, &count}) all.insert(all.end(), part->begin(), part->end());
    return all;
  }
};

/// C++ code that runs on the CPU, in its turn among a Plan's kernels.
struct HostDefinition final : Definition {
  /// The arrays are contiguous, and borrowed for the call. It must fill its results, and may throw.
  using Function = std::function<void(std::span<const Array> operands, std::span<const Array> results)>;

  Function function;
  /// Whether `function` gets the arrays where they are, and not copies on the CPU.
  bool takes_device_memory = false;
  /// Only for Weft's own. `function` then prepares and runs it.
  std::optional<Routine> routine;
};

/// Null unless the instruction is a loop.
inline const LoopDefinition* loop_of(Op op, const Attributes& attributes) {
  return op == Op::loop && attributes.has<SharedDefinition>() ? &attributes.definition<LoopDefinition>() : nullptr;
}

/// Null unless the instruction is a routine.
inline const Routine* routine_of(Op op, const Attributes& attributes) {
  if (op != Op::host) return nullptr;
  const std::optional<Routine>& routine = attributes.definition<HostDefinition>().routine;
  return routine ? &*routine : nullptr;
}

bool has_loops(const Program& program);

/// Also those in the bodies of its loops.
void for_each_instruction(const Program& program, const std::function<void(const Instruction&)>& visit);

/// Whether an op can end a run with an error.
bool can_fail(Op op, const Attributes& attributes);
/// Whether an op is, or holds, a loop with no bound on its steps.
bool may_not_end(Op op, const Attributes& attributes);

}  // namespace weft::detail
