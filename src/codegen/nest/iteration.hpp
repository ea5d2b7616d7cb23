#pragma once

// The Code for the steps of a Region at a few points of its domain: what the innermost loop does once.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// A position on one axis: a loop's counter, if there is one, plus an offset.
struct AxisPosition {
  LineId counter = -1;
  std::int64_t offset = 0;
  /// One of the positions that it may be. They all lie in the same pieces of each concat.
  std::int64_t sample = 0;
};

/// Some neighbours on the last axis, one per lane.
struct Point {
  std::array<AxisPosition, kMaxRank> first{};
  int lanes = 1;
};

VectorPlace place_of(const Memory& memory, const Access& access, DType dtype, const Point& point);

/// The positions of an iota are computed in this type.
DType iota_dtype(const Region& region, const Step& iota);

/// What every Iteration over one Region needs to know of its steps.
struct StepFacts {
  explicit StepFacts(const Region& region);

  /// Whether a step differs from lane to lane.
  std::vector<bool> varies;
  std::vector<int> use_count;  // stores too
  /// Whether a NaN in this step is sure to show in whatever is stored or summed of it.
  std::vector<bool> shows_nan;
};

class Iteration {
 public:
  /// The value of a step that is known from elsewhere.
  using Given = std::function<LineId(int step, const Point& point)>;

  Iteration(Memory& memory, const Region& region, const StepFacts& facts, std::span<const Point> points,
            LineId version);

  /// Computes the steps in `wanted`, and calls `on_ready` with each, in their order. It does not compute a step for
  /// which `is_given` holds, but asks `given`.
  void compute(const std::vector<bool>& wanted, const std::function<bool(int)>& is_given, const Given& given,
               const std::function<void(int step)>& on_ready);

  /// It has one lane if all would be equal.
  LineId value(std::size_t point, int step) const { return values_[point * region_.steps.size() + step]; }
  LineId value_with_lanes(std::size_t point, int step, int lanes) const;
  /// `total` plus the value of a step, with one rounding if that is a product which nothing else uses.
  LineId add_to(LineId total, std::size_t point, int step) const;

 private:
  /// A guarded product is `mul_or_zero` or `times_slope`.
  enum class Guards : std::uint8_t {
    kept,      // by their formulas
    skipped,   // as plain products, which differ only where they give NaN
    repaired,  // as `skipped`, but with zeros for the factors where that gives a NaN that it should not
  };

  std::span<const int> operands_of(const Step& step) const;
  std::vector<bool> needed_for(std::vector<bool> wanted) const;
  void compute_step(int index);
  LineId add_step(std::size_t point, int index);
  LineId add_iota(const Point& point, const Step& step);
  LineId add_gather(const Point& point, const Step& step, LineId indices);
  LineId add_require(const Step& step, LineId holds, LineId value);
  LineId add_product(const Step& step, LineId a, LineId b);
  /// Whether the step is a product that is written as a plain one.
  bool is_plain_product(int index) const;
  bool skips_guard(int index) const;
  /// The operand of a sum or a difference that can become part of a fused multiply-add, or -1.
  int fused_operand(int index) const;
  void repair(const std::vector<int>& results);

  Memory& memory_;
  CodeBuilder& builder_;
  const Region& region_;
  const StepFacts& facts_;
  std::span<const Point> points_;
  LineId version_;
  std::function<bool(int)> is_given_;
  Given given_;
  Guards guards_ = Guards::kept;
  std::vector<LineId> values_;  // per point, per step
};

}  // namespace weft::detail
