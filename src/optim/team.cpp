#include "optim/team.hpp"

#include "core/fail.hpp"
#include "optim/arrangement.hpp"

namespace weft::detail {

Facts facts_of(const NamedLeaves& tree) {
  Facts facts;
  for (const auto& [path, leaf] : tree.places) {
    const Tensor& x = tree.leaves[leaf];
    std::string fact = x.defined() ? to_string(Spec{x.shape(), x.dtype()}) : "undefined";
    if (path != tree.paths[leaf]) fact += fmt::format(" tied to \"{}\"", tree.paths[leaf]);
    facts.emplace_back(path, std::move(fact));
  }
  return facts;
}

Shares::Shares(const optim::State& state)
    : facts{{"the optimiser's number", std::to_string(Optimiser::arrangement(state).content("optim::update").number)}} {
}

void join_team(Arrangement::Content& content) {
  const auto parameters = std::ranges::count_if(content.slots, &Slot::is_parameter);
  for (const Stage& stage : content.stages) {
    if (stage.rule->team != nullptr && (&stage != content.stages.data() || std::ssize(stage.leaves) != parameters)) {
      fail(
          "{}: it must be the first rule, and have every parameter, so that each rank's other rules see the same "
          "gradients. Write Chain{{distributed::Average{{world}}, rule}}.",
          type_name(stage.rule->type));
    }
  }
  if (content.stages.empty() || content.stages[0].rule->team == nullptr) return;
  Team& team = *content.stages[0].rule->team;
  team.require_same("optim::setup", facts_of(content.model));
  content.number = ++team.optimisers;
}

void average_gradients(Team& team, const optim::State& state, std::vector<Leaves>& inputs) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content("optim::update");
  Shares shares(state);
  for (std::size_t leaf = 0; leaf < inputs.size(); ++leaf) {
    for (std::size_t tree = 1; tree < inputs[leaf].size(); ++tree) {
      Tensor& gradient = inputs[leaf][tree] = inputs[leaf][tree].to(inputs[leaf][0].dtype());
      shares.add(content.model.paths[leaf], gradient);
    }
  }
  if (shares.values.empty()) return;
  const Stage& stage = content.stages[0];
  team.average("optim::update", shares,
               hyperparameters_of(stage, Optimiser::numbers(state), stage.leaves[0])[0].tensor(), {});
}

Team* team_of(const optim::State& state) {
  const std::vector<Stage>& stages = Optimiser::arrangement(state).content("optim::update").stages;
  return stages.empty() ? nullptr : stages[0].rule->team.get();
}

}  // namespace weft::detail
