#include <map>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "optim/arrangement.hpp"
#include "optim/averages.hpp"
#include "optim/number.hpp"
#include "optim/rows.hpp"
#include "optim/team.hpp"
#include "weft/transform/jit.hpp"

namespace weft::detail {

namespace {

constexpr std::string_view kCaller = "optim::update";

/// One parameter on its way through the stages.
struct Passage {
  Tensor parameter{};  // undefined if it is skipped
  Tensor change{};
  Leaves extra{};
  Tensor ready{};  // undefined if it always is
};

Tensor if_ready(const Tensor& ready, const Tensor& next, const Tensor& before) {
  return ready.defined() ? where(ready, next, before) : next;
}

Tensor without_subnormals(const Tensor& moment) {
  return is_floating(moment.dtype()) && node_of(moment).op != Op::confine ? confined(moment, INFINITY) : moment;
}

void check_update(const AnyRule& rule, std::string_view path, const optim::Input& in, const optim::Update& out) {
  const std::string where = fmt::format("{}: for \"{}\", {}", kCaller, path, type_name(rule.type));
  if (!out.change.defined() || out.change.shape() != in.parameter.shape() || is_complex(out.change.dtype())) {
    fail("{} must give a real change of shape {}, but gave {}.", where, in.parameter.shape(),
         out.change.defined() ? to_string(out.change.spec()) : "none");
  }
  if (out.ready.defined() && (out.ready.rank() != 0 || out.ready.dtype() != DType::boolean)) {
    fail("{} must give one bool for `ready`, but gave {}.", where, out.ready.spec());
  }
  require_alike(where + " must give a state like the one it got", Signature(in.state), Signature(out.state));
}

/// Moves a stage's clock on, and the counts of the parameters that it is about to update.
void count_update(const Stage& stage, const std::vector<Passage>& passages, Leaves& numbers) {
  const Tensor before = numbers[stage.counts()];
  const Tensor positions = iota(before.shape(), before.dtype(), before);
  Tensor counts = before + 1;
  Tensor any_ready;
  bool always_runs = false;
  for (const std::size_t leaf : stage.leaves) {
    const Passage& passage = passages[leaf];
    if (!passage.parameter.defined()) {
      counts = where(positions == stage.rows[leaf], before, counts);
    } else if (passage.ready.defined()) {
      counts = where(positions == stage.rows[leaf] && !passage.ready, before, counts);
      any_ready = any_ready.defined() ? any_ready || passage.ready : passage.ready;
    } else {
      always_runs = true;
    }
  }
  numbers[stage.counts()] = counts;
  Tensor& clock = numbers[stage.clock()];
  clock = always_runs ? clock + 1 : if_ready(any_ready, clock + 1, clock);
}

void run_stage(const Stage& stage, const NamedLeaves& model, std::vector<Passage>& passages, optim::State& state) {
  const Leaves numbers = Optimiser::numbers(state);
  count_update(stage, passages, Optimiser::numbers(state));
  const Tensor counts = numbers[stage.counts()] + 1;

  Leaves gradients;
  for (const std::size_t leaf : stage.leaves) {
    if (passages[leaf].parameter.defined()) gradients.push_back(passages[leaf].change);
  }
  if (gradients.empty()) return;
  const Tensor surveyed = stage.rule->survey(hyperparameters_of(stage, numbers, stage.leaves[0]), gradients);

  const SharedArithmetic shared;
  for (std::size_t member = 0; member < stage.leaves.size(); ++member) {
    const std::size_t leaf = stage.leaves[member];
    Passage& passage = passages[leaf];
    if (!passage.parameter.defined()) continue;
    Tree& moment = Optimiser::moments(state)[stage.first_moment + member];
    const optim::Input in{passage.parameter, passage.change, moment, NumberAccess::of_leaf(counts, stage.rows[leaf]),
                          passage.extra,     surveyed};
    const optim::Update out = stage.rule->apply(hyperparameters_of(stage, numbers, leaf), in);
    check_update(*stage.rule, model.paths[leaf], in, out);
    moment = tree_map([&](const Tensor& next,
                          const Tensor& before) { return if_ready(passage.ready, without_subnormals(next), before); },
                      out.state, in.state);
    passage.change = out.change.to(passage.parameter.dtype());
    if (out.ready.defined()) passage.ready = passage.ready.defined() ? passage.ready && out.ready : out.ready;
  }
}

/// `inputs` has, for each leaf that is not skipped, its value and its gradients. Returns the values of those leaves.
std::pair<optim::State, Leaves> run_stages(optim::State state, const std::vector<Leaves>& inputs) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kCaller);
  std::vector<Tree>& moments = Optimiser::moments(state);
  std::vector<Passage> passages(inputs.size());
  for (std::size_t leaf = 0; leaf < inputs.size(); ++leaf) {
    if (inputs[leaf].empty()) continue;
    const Slot& slot = content.slots[leaf];
    Leaves working;
    for (const Tensor& x : inputs[leaf]) working.push_back(to_working(x, slot));
    if (slot.master) {
      const Tensor master = moments[*slot.master].at("");
      working[0] = where(master.to(real_dtype(slot.dtype)) == working[0], master, working[0]);
    }
    passages[leaf] = {working[0], working[1], {working.begin() + 2, working.end()}};
  }

  Optimiser::numbers(state)[0] += 1;
  for (const Stage& stage : content.stages) run_stage(stage, content.model, passages, state);

  Leaves values;
  for (std::size_t leaf = 0; leaf < inputs.size(); ++leaf) {
    const auto& [parameter, change, extra, ready] = passages[leaf];
    if (!parameter.defined()) continue;
    const Slot& slot = content.slots[leaf];
    const Tensor next = if_ready(ready, parameter - change, parameter);
    if (slot.master) moments[*slot.master] = Tree(next);
    values.push_back(from_working(next, slot));
  }
  return {state, std::move(values)};
}

/// The positions of a leaf's moments, if all its rules are lazy and keep tensors of its own shape.
std::optional<std::vector<std::size_t>> lazy_moments(const optim::State& state, std::size_t leaf) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kCaller);
  const Slot& slot = content.slots[leaf];
  if (is_complex(slot.dtype)) return std::nullopt;
  std::vector<std::size_t> positions;
  if (slot.master) positions.push_back(*slot.master);
  for (const Stage& stage : content.stages) {
    const auto member = std::ranges::find(stage.leaves, leaf);
    if (member == stage.leaves.end()) continue;
    if (!stage.rule->is_lazy) return std::nullopt;
    positions.push_back(stage.first_moment + (member - stage.leaves.begin()));
  }
  for (const std::size_t position : positions) {
    const auto is_like = [&](const Tensor& moment) { return moment.shape() == slot.shape; };
    if (!std::ranges::all_of(flatten(Optimiser::moments(state)[position]), is_like)) return std::nullopt;
  }
  return positions;
}

void check_gradient(std::string_view path, const Tensor& parameter, const Tensor& gradient) {
  if (gradient.shape() == parameter.shape() && (is_complex(parameter.dtype()) || !is_complex(gradient.dtype()))) return;
  fail("{}: the parameter \"{}\" is {}, but its gradient is {}.", kCaller, path, parameter.spec(), gradient.spec());
}

}  // namespace

std::vector<std::size_t> require_optimiser_for(std::string_view caller, const optim::State& state,
                                               const NamedLeaves& params) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(caller);
  auto positions = match_leaves(fmt::format("{} (the state and the parameters)", caller), content.model, params);
  for (std::size_t leaf = 0; leaf < positions.size(); ++leaf) {
    const Slot& slot = content.slots[leaf];
    const Tensor& parameter = params.leaves[positions[leaf]];
    if (!slot.is_parameter || (parameter.shape() == slot.shape && parameter.dtype() == slot.dtype)) continue;
    fail("{}: the parameter \"{}\" is {}, but its state was set up for {}.", caller, content.model.paths[leaf],
         parameter.spec(), Spec{slot.shape, slot.dtype});
  }
  return positions;
}

std::pair<optim::State, Leaves> run_optimiser(const optim::State& state, const NamedLeaves& params,
                                              const std::vector<NamedLeaves>& gradients, bool is_trainers) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kCaller);
  const auto positions = require_optimiser_for(kCaller, state, params);
  std::vector<Leaves> slopes;
  for (const NamedLeaves& tree : gradients) {
    slopes.push_back(aligned("optim::update (the parameters and the gradients)", params, tree));
  }

  std::vector<Leaves> inputs(positions.size());
  for (std::size_t leaf = 0; leaf < positions.size(); ++leaf) {
    const Slot& slot = content.slots[leaf];
    const std::size_t position = positions[leaf];
    if (!slot.is_parameter || slot.is_frozen || !slopes[0][position].defined()) continue;
    const Tensor& parameter = params.leaves[position];
    inputs[leaf].push_back(parameter);
    for (const Leaves& tree : slopes) {
      check_gradient(params.paths[position], parameter, tree[position]);
      inputs[leaf].push_back(tree[position]);
    }
  }

  if (Team* team = team_of(state); team != nullptr && !is_trainers) average_gradients(*team, state, inputs);

  // Compiled, each leaf takes one pass.
  // The cache keeps the State's Arrangement, which must not keep the cache in turn.
  optim::State given = fitted_to_device(state);
  std::map<std::size_t, std::pair<TouchedRows, std::vector<std::size_t>>> by_rows;
  for (std::size_t leaf = 0; leaf < inputs.size(); ++leaf) {
    const auto rows = is_trainers && !inputs[leaf].empty() ? TouchedRows::of(inputs[leaf][1]) : std::nullopt;
    const auto moments = rows ? lazy_moments(given, leaf) : std::nullopt;
    if (!rows || !moments) continue;
    by_rows.emplace(leaf, std::pair{*rows, *moments});
    inputs[leaf] = {rows->taken_from(inputs[leaf][0]), rows->gradient()};
    for (const std::size_t position : *moments) {
      Tree& moment = Optimiser::moments(given)[position];
      moment = tree_map([&](const Tensor& whole) { return rows->taken_from(whole); }, moment);
    }
  }
  const JitCache compiled(std::exchange(Optimiser::updates(given), nullptr));
  auto [next, values] = compiled(run_stages, given, inputs);
  Optimiser::updates(next) = Optimiser::updates(state);
  Leaves leaves = params.leaves;
  auto value = values.begin();
  for (std::size_t leaf = 0; leaf < positions.size(); ++leaf) {
    if (!inputs[leaf].empty()) leaves[positions[leaf]] = std::move(*value++);
  }
  for (const auto& [leaf, own] : by_rows) {
    const auto put_back = [&rows = own.first](const Tensor& whole, const Tensor& part) {
      return rows.put_into(whole, part);
    };
    leaves[positions[leaf]] = put_back(params.leaves[positions[leaf]], leaves[positions[leaf]]);
    for (const std::size_t position : own.second) {
      Tree& moment = Optimiser::moments(next)[position];
      moment = tree_map(put_back, Optimiser::moments(state)[position], moment);
    }
  }
  return {std::move(next), std::move(leaves)};
}

}  // namespace weft::detail
