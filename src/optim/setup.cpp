#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "optim/number.hpp"
#include "optim/team.hpp"
#include "tensor/node.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/tensor/view.hpp"

namespace weft::detail {

optim::State set_up_optimiser(const optim::Rule& rule, const NamedLeaves& params) {
  Arrangement::Content content = arrange(rule, params);
  join_team(content);
  Leaves trained;
  for (std::size_t leaf = 0; leaf < params.leaves.size(); ++leaf) {
    if (params.is_parameter(leaf)) trained.push_back(params.leaves[leaf]);
  }
  const Device device = common_device("optim::setup", trained);

  optim::State state;
  Leaves& numbers = Optimiser::numbers(state);
  std::vector<Tree>& moments = Optimiser::moments(state);
  const auto placed = [&](const Tensor& x) { return owned(placed_on(device, x)); };
  const auto add_number = [&](std::string path, const Tensor& value) {
    content.number_paths.push_back(std::move(path));
    numbers.push_back(placed(value));
  };
  const auto add_moment = [&](std::string branch, std::size_t leaf, const Tree& moment) {
    extend_path(branch, params.paths[leaf]);
    content.moment_paths.push_back(std::move(branch));
    moments.push_back(tree_map(placed, untied(moment)));
  };
  const auto working = [&](std::size_t leaf) { return to_working(params.leaves[leaf], content.slots[leaf]); };

  const Shape per_leaf{params.leaves.size()};
  add_number("step", zeros({}, DType::i64));
  for (int position = 0; Stage & stage : content.stages) {
    const AnyRule& own = *stage.rule;
    stage.label = own.team != nullptr ? kTeamLabel : std::to_string(position++);
    check_rule(own, own.given);
    stage.first_number = numbers.size();
    stage.first_moment = moments.size();
    add_number(stage.label + ".clock", zeros({}, DType::f64));
    add_number(stage.label + ".counts", zeros(per_leaf, DType::f64));
    for (std::size_t index = 0; index < own.given.size(); ++index) {
      add_number(fmt::format("{}.hyperparameters.{}", stage.label, own.names[index]),
                 broadcast_to(own.given[index].tensor(), per_leaf));
      stage.schedules.emplace_back(params.leaves.size(), NumberAccess::schedule(own.given[index]));
    }
    for (const std::size_t leaf : stage.leaves) {
      add_moment(stage.label + ".moments", leaf, own.init(own.given, working(leaf)));
    }
  }
  for (std::size_t leaf = 0; leaf < content.slots.size(); ++leaf) {
    if (!content.slots[leaf].master) continue;
    content.slots[leaf].master = moments.size();
    add_moment("master", leaf, working(leaf));
  }
  Optimiser::arrangement(state) = Arrangement(std::move(content));
  return state;
}

}  // namespace weft::detail
