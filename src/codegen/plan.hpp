#pragma once

// A Plan is the upper level of the kernel IR, and what the compiler hands to a back end: a flat list of kernels over
// numbered slots of memory. A kernel is a loop nest (a Region), a call of a library kernel, or a loop over another
// Plan.
//
// Read Access, then Region, then Plan. Views are gone by now: they have become the strides of Accesses.

#include <algorithm>
#include <variant>
#include <vector>

#include "core/dispatch.hpp"
#include "ir/compound.hpp"

namespace weft::detail {

/// Where a kernel finds the element for each point of its domain.
struct Access {
  int slot = -1;            // none if negative
  std::int64_t offset = 0;  // in bytes
  Strides strides{};        // in elements
  /// For a gather: the elements by which each unit of the step's operand moves the access.
  std::int64_t index_stride = 0;

  bool operator==(const Access&) const = default;
};

/// One value inside a Region. Besides the element-wise ops and the reductions, `op` may be:
///   input   a load from `access`
///   fill    a constant, in a FillValue
///   iota    the position that `access` gives, with its offset in elements and without a slot
///   gather  a load from `access`, at the index that its one operand gives
///   matmul  the element of the Product whose epilogue this is
///   concat  the operand whose Box holds the point. An Ordinal gives the number of the first operand's Box
/// A `require` has the number of its check, in an Ordinal.
struct Step {
  Op op;
  DType dtype;
  /// Whether it has one value per reduced row, and not one per point. Steps of the second kind may use the first.
  /// A reduction without it is a *total*: it is only stored, and reduces the axes on which that store's stride is 0.
  bool reduced = false;
  std::vector<int> operands{};
  Access access{};
  Attributes attributes{};

  bool operator==(const Step&) const = default;
};

inline bool is_total(const Step& step) { return kind_of(step.op) == OpKind::reduction && !step.reduced; }

struct Store {
  int step;
  Access access;
  /// For a scatter: the step that gives the index, and whether the value is added to what is there.
  int index = -1;
  bool adds = false;
};

/// The positions from `begin` to below `end` on one axis.
struct Bound {
  int axis;
  std::int64_t begin;
  std::int64_t end;
};
/// The points that are within every bound.
using Box = std::vector<Bound>;

/// The longest reduction whose result a Region on the CPU can go on to use.
inline constexpr std::int64_t kLongestRow = 16384;

/// Fused element-wise work over one domain, with reductions that all run over `axes`.
///
/// A store may overwrite a slot that the region loads, but only point for point, and after the last use of the load.
struct Region {
  Shape domain;
  AxisMask axes = 0;
  std::vector<Step> steps{};
  std::vector<Store> stores{};
  std::vector<Box> boxes{};

  bool has_contiguous_rows(const Access& access) const { return access.strides[-1] == 1 || domain[-1] == 1; }
};

/// Whether a Region has totals, concats or scatters. Only generated machine code runs those.
inline bool needs_generation(const Region& region) {
  return !region.boxes.empty() || std::ranges::any_of(region.steps, is_total) ||
         std::ranges::any_of(region.stores, [](const Store& store) { return store.index >= 0; });
}

/// A batch of matrix products. The epilogue's domain is [batch..., m, n], and it reduces nothing.
struct Product {
  DType dtype;
  /// Of b: the same, or a half type if the Target reads those. It is also that of a, unless only b may have one.
  DType operand_dtype;
  std::int64_t depth;
  Access a;  // over [batch..., m, depth]
  Access b;  // over [batch..., depth, n]
  Region epilogue;
  Guard guard = Guard::none;

  /// The store, if all that the epilogue does is to store the product with contiguous rows.
  const Access* plain_store() const {
    if (epilogue.steps.size() != 1 || epilogue.stores.size() != 1) return nullptr;
    const Access& store = epilogue.stores[0].access;
    return epilogue.has_contiguous_rows(store) ? &store : nullptr;
  }
};

/// Adds each update to `result`, at the position on `axis` that its index gives, in the order of that axis.
struct Scatter {
  DType dtype;
  Shape domain;
  int axis;
  std::int64_t result_size;  // on `axis`
  Access updates;
  Access indices;
  Access result;
  bool adds = true;  // or else overwrites
};

/// A window op. Its operands and its result are contiguous, and none is empty.
struct SlidingWindow {
  Op op;
  DType dtype;
  WindowAxes window;
  /// The shapes of x and y, with three axes for the window.
  Shape image;
  Shape response;
  Access x;
  Access w;  // or the keys
  Access y;
  /// Element-wise work that loads a convolution's result, over [examples, groups, channels, positions]. It is absent
  /// if it has no stores.
  Region epilogue{};

  /// Of one channel.
  std::int64_t taps() const { return std::int64_t{window[0].size} * window[1].size * window[2].size; }

  const Access* written() const {
    if (op == Op::conv_weight) return &w;
    return op == Op::conv_input || op == Op::pool_spread ? &x : &y;
  }
};

struct Plan;

/// Runs a Plan again and again. Its updates are the loop's carries.
struct PlanLoop {
  /// The memory behind one of the body's slots. Its strides are the body's business.
  struct Argument {
    Access access{};
    std::int64_t step = 0;  // the bytes from one position to the next
    bool is_written = false;
    std::int64_t bytes = 0;  // of one position, or 0 if it has gaps
    DType dtype{};
  };

  std::shared_ptr<const Plan> body;
  std::vector<Argument> arguments;  // one per slot, so the last is the arena
  std::int64_t length;
  Limit limit;
  bool reverse;
  bool is_parallel;  // whether each step only adds to the carries, so that any thread may take it
  Residence residence;
  Access count{};
};

struct HostCall {
  /// Contiguous. It has no slot if it is empty.
  struct Argument {
    Spec spec;
    Access access;
  };

  std::shared_ptr<const HostDefinition> definition;
  std::vector<Argument> operands{};
  std::vector<Argument> results{};
};

using Kernel = std::variant<Region, Product, Scatter, SlidingWindow, PlanLoop, HostCall>;

/// A `require` that did not hold.
struct Failure {
  std::int64_t check = -1;  // none if negative
  std::int64_t value = 0;
};

/// The slots are the inputs, the outputs, the constants, and last the arena.
///
/// The first `update_count` inputs are overwritten, but only by kernels from `checked_after` on. So a run that stops
/// at a failed check has changed nothing.
struct Plan {
  int input_count = 0;
  int update_count = 0;
  std::vector<Spec> outputs;
  std::vector<Array> constants;
  std::int64_t arena_bytes = 0;
  /// In a Plan that one GPU thread runs: the size of each temporary that has a slot of its own, after the arena's.
  std::vector<std::int64_t> own_bytes;
  std::vector<Kernel> kernels;
  /// Per kernel, if the Target asks: the earlier kernels that touch memory which it needs.
  std::vector<std::vector<int>> dependencies;
  /// Those of its loops too. They are numbered from `first_check`, which is 0 unless this is a loop's body.
  std::vector<Check> checks;
  int first_check = 0;
  int generated_vector_bytes = 0;  // as in the Target
  int checked_after = 0;           // the number of kernels up to the last that can fail

  int first_constant_slot() const { return input_count + static_cast<int>(outputs.size()); }
  int arena_slot() const { return first_constant_slot() + static_cast<int>(constants.size()); }
};

/// Calls `f(access, is_write)` for everything in memory that a kernel, const or not, touches.
template <class K, class F>
void for_each_access(K& kernel, F f) {
  const auto visit = [&](auto& access, bool is_write) {
    if (access.slot >= 0) f(access, is_write);
  };
  const auto visit_region = [&](auto& region) {
    for (auto& step : region.steps) visit(step.access, false);
    for (auto& store : region.stores) f(store.access, true);
  };
  if (auto* product = std::get_if<Product>(&kernel)) {
    f(product->a, false);
    f(product->b, false);
    visit_region(product->epilogue);
  } else if (auto* scatter = std::get_if<Scatter>(&kernel)) {
    f(scatter->updates, false);
    f(scatter->indices, false);
    f(scatter->result, true);
  } else if (auto* sliding = std::get_if<SlidingWindow>(&kernel)) {
    for (auto* access : {&sliding->x, &sliding->w, &sliding->y}) visit(*access, access == sliding->written());
    visit_region(sliding->epilogue);
  } else if (auto* loop = std::get_if<PlanLoop>(&kernel)) {
    for (auto& argument : loop->arguments) visit(argument.access, argument.is_written);
    visit(loop->count, false);
  } else if (auto* call = std::get_if<HostCall>(&kernel)) {
    for (auto& operand : call->operands) visit(operand.access, false);
    for (auto& result : call->results) visit(result.access, true);
  } else {
    visit_region(std::get<Region>(kernel));
  }
}

}  // namespace weft::detail
