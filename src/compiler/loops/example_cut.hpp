#pragma once

// Rewrites work on a batch as the work on one of its examples, for a GPU thread to do alone. For a CPU thread,
// an "example" is a share of the batch's rows.

#include <map>
#include <optional>

#include "compiler/loops/axis_split.hpp"
#include "ir/compound.hpp"

namespace weft::detail {

/// How the threads, one for each example, hold a value of the batch's Program.
struct Holding {
  enum Kind : std::uint8_t {
    open,      // they do not compute it, and may load it whole or cut on any axis
    whole,     // each has all of it
    cut,       // each has its share of `axis`
    partial,   // each has a term, and the value is the sum of the terms
    stand_in,  // the example that the finished ones of a loop imitate. For a thread, that is its own
  };

  Kind kind = open;
  int axis = AxisSplit::kUncut;
  /// Whether it has a meaning only for the thread that computed it. A batch takes the steps of its slowest example, but
  /// a thread takes only its own. So the number of steps is private, and so is what the steps stack.
  bool is_private = false;

  bool operator==(const Holding&) const = default;
};

/// A value of the batch's Program, and the axis on which it is cut.
using CutValue = std::pair<ValueId, int>;

class ExampleCut {
 public:
  /// Stands for the int64 number of the example.
  static constexpr ValueId kExampleNumber = -1;

  struct Division {
    std::int64_t rows;  // by which an axis is known as the batch's
    std::int64_t examples;
  };

  /// With `splits_sums`, a sum over the batch may be held as a term in each thread. Terms that should cancel then grow
  /// apart, so that suits only the gradient of what the examples share.
  ExampleCut(const Program& batch, Division division, bool splits_sums = false);

  /// Adds one example's share of an instruction, in the order of the batch's Program. If there is no such share, the
  /// value stays open, and this returns false.
  bool add(ValueId id);
  /// Makes a value open again.
  void forget(ValueId id);
  /// Has the threads hold an open value whole, whatever its shape.
  void keep_whole(ValueId id);

  const Holding& holding(ValueId id) const { return holdings_[id]; }
  /// What stands for a value that is not open, in `own()`.
  ValueId share(ValueId id) const { return shares_[id]; }
  /// It has no outputs, and its inputs may be anywhere.
  const Program& own() const { return own_; }
  /// The inputs of `own()` that stand for open values.
  const std::map<CutValue, ValueId>& loads() const { return loads_; }

 private:
  struct LoopResult {
    Holding holding;
    ValueId share;
  };

  /// The functions that return a ValueId give this if they cannot make what is asked.
  static constexpr ValueId kNone = -1;

  const Shape& shape_of(ValueId id) const { return batch_[id].spec.shape; }
  Spec share_spec(ValueId id, int axis) const;
  Holding by_shape(ValueId id) const;
  bool hold(ValueId id, const Holding& holding, ValueId share);

  ValueId held_as(ValueId id, const Holding& wanted);
  ValueId load(ValueId id, int axis);
  ValueId load_positions(ValueId iota, int axis);
  ValueId as_first_term(ValueId share);

  std::optional<AxisSplit> find_split(ValueId id) const;
  bool add_share(ValueId id, Holding holding, const std::vector<Holding>& operands);
  bool add_linear(ValueId id);

  bool add_loop(ValueId id);
  bool add_body(const std::vector<Holding>& inputs);
  bool finish_loop(ValueId id, const std::vector<Holding>& inputs, bool has_own_limit, ExampleCut& body);
  ValueId own_condition(const Instruction& loop, const std::vector<Holding>& inputs);

  const Program& batch_;
  std::int64_t rows_;
  std::int64_t examples_;
  bool splits_sums_;
  Program own_;
  std::vector<Holding> holdings_;
  std::vector<ValueId> shares_;
  std::map<CutValue, ValueId> loads_;
  std::map<ValueId, std::vector<LoopResult>> loop_results_;
  bool uses_stand_in_ = false;
};

/// A view of a value with `axis` cut into equal shares, which are on a new first axis.
ValueId add_shares(Program& program, ValueId id, int axis, std::int64_t count);

/// The batch's value, of this shape, from a stack of what each thread holds of it.
ValueId add_joined(Program& program, ValueId stack, const Holding& holding, const Shape& shape);

}  // namespace weft::detail
