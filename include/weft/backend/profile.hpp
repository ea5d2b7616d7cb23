#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

/// What one kernel did. The figures are totals over its calls.
struct KernelProfile {
  /// Its kind, its sizes and its ops, such as "product [32, 64] depth 16: add tanh".
  std::string name;
  /// The loops around it. A loop comes right before its kernels, and its time includes theirs.
  int depth = 0;
  std::int64_t calls = 0;
  double seconds = 0;
  /// Two for a multiply-add, and one for any other op on an element.
  double flops = 0;
  /// What it reads and writes, with each element counted once per call.
  double bytes = 0;
};

struct Profile {
  /// Each function's kernels, in the order in which they run.
  std::vector<KernelProfile> kernels;
  /// The time of all the work, inside kernels or not.
  double seconds = 0;
};

/// Calls `work`, and times the kernels of each compiled function that it runs on this thread: those of `jit`, of a
/// `Trainer` and of an `Executable`, whose runs may allocate meanwhile. Call them once before, to keep compiling out of
/// the total. On a GPU a function is timed as a whole.
Profile profile(const std::function<void()>& work);

/// A table with each kernel's share of the time, its GFLOP/s and its bytes.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace weft
