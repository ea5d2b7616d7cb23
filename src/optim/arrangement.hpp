#pragma once

// However rules are nested, `setup` flattens them to a list of stages: one rule each, over some of the model's leaves.
// An update runs the stages in order.
//
// A State's `numbers` are its step, and then per stage a clock, the counts, and each hyperparameter. All but the step
// and the clocks are vectors with a value for every leaf of the model. So adjusting one path changes only data, and a
// stage's scalar arithmetic is one small kernel, however many parameters there are. The vectors are in the order of
// the sorted paths, so a saved state fits a model whose children were added in another order.

#include "weft/optim/state.hpp"

namespace weft::detail {

/// Files leave that stage out, so that a run can move between one process and several.
inline constexpr const char* kTeamLabel = "average";

struct Stage {
  std::shared_ptr<const AnyRule> rule;
  std::vector<std::size_t> leaves;
  /// Per leaf of the model: its position in the vectors.
  std::vector<std::size_t> rows;
  /// Per hyperparameter and leaf of the model: what it follows in place of its value, if anything.
  std::vector<std::vector<std::shared_ptr<const Schedule>>> schedules{};
  /// What its paths start with: its position among the stages that have no Team, or `kTeamLabel`.
  std::string label{};
  std::size_t first_number = 0;
  std::size_t first_moment = 0;  // there is one for each of `leaves`

  // Positions among a State's numbers.
  /// The updates that this stage has taken part in, which is the step that its schedules get.
  std::size_t clock() const { return first_number; }
  std::size_t counts() const { return first_number + 1; }
  std::size_t hyperparameter(std::size_t index) const { return first_number + 2 + index; }

  bool operator==(const Stage& other) const;
};

/// What an optimiser knows of one leaf of the model.
struct Slot {
  Shape shape{};
  DType dtype{};
  bool is_parameter = false;
  bool is_frozen = false;
  /// What its rules compute in.
  DType working{};
  /// The position among the moments of its wide copy, if it has one.
  std::optional<std::size_t> master{};

  bool operator==(const Slot&) const = default;
};

struct Arrangement::Content {
  NamedLeaves model;  // with placeholders
  std::vector<Slot> slots{};
  std::vector<Stage> stages{};
  std::vector<std::string> number_paths{};
  std::vector<std::string> moment_paths{};
  /// Among the optimisers of its Team, if it has one.
  int number = 0;
};

/// A State's parts.
struct Optimiser {
  static auto& arrangement(auto& state) { return state.arrangement_; }
  static auto& updates(auto& state) { return state.arrangement_.updates_; }
  static auto& numbers(auto& state) { return state.numbers_; }
  static auto& moments(auto& state) { return state.moments_; }
};

/// The slots and stages of `rule` over the parameters of `model`, without their positions in a State.
Arrangement::Content arrange(const optim::Rule& rule, const NamedLeaves& model);

/// A stage's hyperparameters, as they are for one leaf at the next update.
Numbers hyperparameters_of(const Stage& stage, const Leaves& numbers, std::size_t leaf);

/// Runs a rule's `check` on `numbers`.
void check_rule(const AnyRule& rule, Numbers numbers);

/// `x` on `device`, as float32 if it is float64 and the device has none.
Tensor placed_on(Device device, const Tensor& x);
/// The same for a State that `to_device` has put on such a device.
optim::State fitted_to_device(const optim::State& state);

/// `x` as a rule sees it.
Tensor to_working(const Tensor& x, const Slot& slot);
Tensor from_working(const Tensor& x, const Slot& slot);

}  // namespace weft::detail
