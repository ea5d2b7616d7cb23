#pragma once

// The Code for the steps of a Region at a few points of its domain: what the innermost loop does once.

#include "codegen/nest/indices.hpp"
#include "codegen/nest/packs.hpp"

namespace weft::detail {

/// The positions of an iota are computed in this type.
DType iota_dtype(const Region& region, const Step& iota);

/// What every Iteration over one Region needs to know of its steps.
struct StepFacts {
  StepFacts(const Region& region, int vector_bytes);

  /// Whether a step differs from lane to lane.
  std::vector<bool> varies;
  std::vector<int> use_count;  // stores too
  /// Whether a NaN in this step is sure to show in whatever is stored or summed of it.
  std::vector<bool> shows_nan;
  /// Whether an index or a check depends on it.
  std::vector<bool> decides_index;
  /// Whether IndexWords can compute it.
  std::vector<bool> is_word;
  Packs packs;
  /// The most lanes that a vector holds of every step.
  int lanes;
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
  LineId& value(std::size_t point, int step) { return values_[point * region_.steps.size() + step]; }
  LineId value_with_lanes(std::size_t point, int step, int lanes) const;
  /// One lane of an index, as a word. Unless the step `is_word`, it must have been computed.
  LineId index_word(std::size_t point, int step, int lane);
  /// `total` plus the value of a step, with one rounding if that is a product which nothing else uses.
  LineId add_to(LineId total, std::size_t point, int step) const;

 private:
  /// A guarded product is `mul_or_zero` or `times_slope`.
  enum class Guards : std::uint8_t {
    kept,      // by their formulas
    skipped,   // as plain products, which differ only where they give NaN
    repaired,  // as `skipped`, but with zeros for the factors where that gives a NaN that it should not
  };

  /// Whether a step is a check that is cheaper on a word, since it has only one lane.
  bool checks_word(int index) const;
  std::span<const int> operands_of(int index) const;
  std::vector<bool> needed_for(std::vector<bool> wanted) const;
  void compute_step(int index);
  void compute_with_packs(int index);
  void compute_pack(std::span<const int> members);
  LineId add_step(std::size_t point, int index);
  LineId add_arithmetic(int index, std::span<const LineId> in);
  LineId add_iota(const Point& point, const Step& step);
  LineId add_gather(std::size_t point, const Step& step);
  LineId add_product(const Step& step, LineId a, LineId b);
  /// Whether the step is a product that is written as a plain one.
  bool is_plain_product(int index) const;
  bool skips_guard(int index) const;
  /// Whether the step is an Unlikely `where`, which is taken to choose its last operand.
  bool is_assumed(int index) const;
  void add_doubt(LineId mask);
  /// The operand of a sum or a difference that can become part of a fused multiply-add, or -1.
  int fused_operand(int index) const;
  LineId add_has_nan(std::span<const int> steps);
  void compute_guarded(int index);
  /// A few of the wanted values, of which one is NaN if a skipped guard has spoilt any.
  std::vector<int> nan_witnesses(const std::vector<bool>& needed, const std::vector<bool>& wanted) const;
  /// From each pack whose lanes are all among `results`, to the step in each lane.
  std::map<LineId, std::vector<int>> whole_packs(const std::vector<int>& results) const;
  void repair(std::vector<int> results, std::span<const int> witnesses);

  Memory& memory_;
  CodeBuilder& builder_;
  const Region& region_;
  const StepFacts& facts_;
  std::span<const Point> points_;
  LineId version_;
  std::function<bool(int)> is_given_;
  Given given_;
  IndexWords words_;
  Guards guards_ = Guards::kept;
  LineId doubt_ = -1;                                    // a mask32 that holds somewhere if the results may be wrong
  std::vector<LineId> values_;                           // per point, per step
  std::map<LineId, std::pair<LineId, int>> pack_lanes_;  // from a lane of floats, to its pack and its number
};

}  // namespace weft::detail
