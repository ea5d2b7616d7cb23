#include "compiler/loops/batch.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace weft::detail {

namespace {

/// A union-find structure over (value, axis) pairs. Two pairs are in one set if some AxisSplit cuts both, so each set
/// is a candidate for the batch axis.
class AxisSets {
 public:
  explicit AxisSets(const Program& program) : parents_(program.code.size() * kMaxRank) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int find(ValueId value, int axis) {
    int node = value * kMaxRank + axis;
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void join(int set, int other) { parents_[other] = set; }

 private:
  std::vector<int> parents_;
};

class BatchFinder {
 public:
  explicit BatchFinder(const Program& program) : program_(program), sets_(program) {}

  std::optional<Batch> run() {
    for (ValueId id = 0; id < program_.size(); ++id) {
      all_.push_back(splits_of(program_, program_[id]));
      for (const AxisSplit& split : all_.back()) {
        for_each_axis(id, split,
                      [&](ValueId value, int axis) { sets_.join(set_of(id, split), sets_.find(value, axis)); });
      }
    }
    if (!choose_splits()) return std::nullopt;
    choose_stage();
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (!batch_.splits[id]) continue;
      for_each_axis(id, *batch_.splits[id], [&](ValueId value, int axis) {
        batch_.rows = std::gcd(batch_.rows, program_[value].spec.shape[axis]);
      });
    }
    return std::move(batch_);
  }

 private:
  /// Fills are left out, since unrelated work shares them.
  void for_each_axis(ValueId id, const AxisSplit& split, const auto& visit) const {
    if (!split.is_sum()) visit(id, split.result_axis);
    for (std::size_t index = 0; index < split.operand_axes.size(); ++index) {
      const ValueId operand = program_[id].operands[index];
      const int axis = split.operand_axes[index];
      if (axis != AxisSplit::kUncut && program_[operand].op != Op::fill) visit(operand, axis);
    }
  }

  /// Negative for a sum of fills.
  int set_of(ValueId id, const AxisSplit& split) {
    int set = -1;
    for_each_axis(id, split, [&](ValueId value, int axis) { set = set < 0 ? sets_.find(value, axis) : set; });
    return set;
  }

  /// Chooses the batch axis: the set whose instructions write the most bytes. An instruction gets a split only if
  /// exactly one of its splits is in that set, and only such instructions count towards the set's bytes.
  bool choose_splits() {
    std::map<int, std::int64_t> weights;
    for (ValueId id = 0; id < program_.size(); ++id) {
      for (const AxisSplit& split : all_[id]) {
        const int set = set_of(id, split);
        const auto is_in_set = [&](const AxisSplit& other) { return set_of(id, other) == set; };
        if (!split.is_sum() && std::ranges::count_if(all_[id], is_in_set) == 1)
          weights[set] += stored_bytes(program_[id]);
      }
    }
    if (weights.empty()) return false;
    const int heaviest = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
    for (ValueId id = 0; id < program_.size(); ++id) {
      std::erase_if(all_[id], [&](const AxisSplit& split) { return set_of(id, split) != heaviest; });
      batch_.splits.push_back(all_[id].size() == 1 ? std::optional(all_[id][0]) : std::nullopt);
    }
    return true;
  }

  /// Divides the Program into stages, and keeps the splits of the stage that writes the most bytes. A stage ends where
  /// an instruction needs a result for the whole batch, such as a sum over its rows. Stages are numbered backwards from
  /// the outputs, and each instruction goes in the latest stage possible. An instruction without a split gets the
  /// number of the stage that it must run before.
  void choose_stage() {
    std::vector<int> stages(program_.code.size(), -1);
    std::map<int, std::int64_t> weights;
    for (ValueId id = program_.size() - 1; id >= 0; --id) {
      const std::optional<AxisSplit>& split = batch_.splits[id];
      if (split) {
        stages[id] = std::max(stages[id], 0);
        weights[stages[id]] += split->is_sum() ? 0 : stored_bytes(program_[id]);
      }
      for (std::size_t index = 0; index < program_[id].operands.size(); ++index) {
        const ValueId operand = program_[id].operands[index];
        const std::optional<AxisSplit>& source = batch_.splits[operand];
        const bool flows = split && source && !source->is_sum() && source->result_axis == split->operand_axes[index];
        stages[operand] = std::max(stages[operand], stages[id] + (source && !flows ? 1 : 0));
      }
    }
    const auto heaviest = std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
    const int chosen = heaviest == weights.end() ? 0 : heaviest->first;
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (stages[id] != chosen) batch_.splits[id].reset();
      batch_.is_before.push_back(id < program_.input_count || (stages[id] >= chosen && !batch_.splits[id]));
    }
  }

  const Program& program_;
  AxisSets sets_;
  std::vector<std::vector<AxisSplit>> all_;  // per instruction
  Batch batch_;
};

}  // namespace

std::optional<Batch> find_batch(const Program& program, std::int64_t least_bytes) {
  double bytes = 0;
  for (const Instruction& instruction : program.code) bytes += static_cast<double>(stored_bytes(instruction));
  // The sums of sizes here must not overflow, and no machine holds a batch for which they would.
  constexpr double kMostBytes = 0x1p56;
  return bytes < static_cast<double>(least_bytes) || bytes > kMostBytes ? std::nullopt : BatchFinder(program).run();
}

}  // namespace weft::detail
