#pragma once

// The code generator. Each of a Plan's kernels becomes a device function in the common ground of CUDA C++ and
// OpenCL C. The words in capitals, and the short type names, come from the dialect's prelude.

#include <functional>
#include <string>

#include "codegen/plan.hpp"

namespace weft::detail::gpu {

/// The threads in every block.
inline constexpr int kThreads = 256;

/// Where a buffer argument starts.
struct Location {
  int slot;
  std::int64_t offset;  // in bytes

  bool operator==(const Location&) const = default;
};

/// A device function with its arguments. It takes the block's number and shared memory, the buffers, the numbers.
struct Routine {
  std::string text;  // from the parameter list on
  std::vector<Location> buffers;
  std::vector<std::int64_t> numbers;
  std::int64_t blocks = 0;
  std::int64_t shared_bytes = 0;
};

struct CodeOptions {
  /// Whether sizes and strides are literals. Otherwise they are arguments, and one routine serves many shapes.
  bool literal_sizes = true;
  /// The device's multiprocessors.
  std::int64_t units = 1;
  /// Stores to the slots below this one are skipped once a check has failed.
  int guarded_slots = 0;
  /// An int32 that the first failing thread claims. That thread writes its check's number plus one, and the
  /// offending value, to the two int64 in the report.
  int flag_slot = 0;
  int report_slot = 0;
  /// If set, it gives each typed pointer. The routine is then only statements, for a function that has declared
  /// `block_number`, `thread` and `shared`.
  std::function<std::string(Location, DType)> pointer_to{};
};

/// Cuts a long sum into parts, so that more blocks can work on it. The routine then stores nothing but each part's
/// results: those of store i go to `partials[i]`, one part after the other.
struct Split {
  std::int64_t parts = 1;
  std::vector<Location> partials{};
};

/// The parts that are worth making. Only a Region whose reduced steps are all reductions gets more than one.
std::int64_t parts_for(const Region& region, const CodeOptions& options);
std::int64_t parts_for(const Product& product, const CodeOptions& options);

/// A Region's split leaves its stores of steps that are not reduced as they are.
Routine generate(const Region& region, const Split& split, const CodeOptions& options);
/// A Product's split has one partial, the product itself, and skips the epilogue.
Routine generate(const Product& product, const Split& split, const CodeOptions& options);
/// What follows a product that a library has written to `result`.
Routine generate_epilogue(const Product& product, Location result, const CodeOptions& options);
Routine generate(const Scatter& scatter, const CodeOptions& options);
Routine generate(const SlidingWindow& sliding, const CodeOptions& options);
/// Computes again those elements of a library's `conv_weight` that are not finite, since it has no guard.
Routine generate_repair(const SlidingWindow& sliding, const CodeOptions& options);
/// For a loop whose Residence is a block, and for one whose Residence is a thread.
Routine generate_blocks(const PlanLoop& repeat, const CodeOptions& options);
Routine generate_threads(const PlanLoop& repeat, const CodeOptions& options);

}  // namespace weft::detail::gpu
