// Reading and changing a State between updates.

#include "weft/optim/state.hpp"

#include <fmt/format.h>

#include <ostream>
#include <set>

#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "optim/number.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::optim {

using detail::Arrangement;
using detail::Optimiser;
using detail::Stage;

namespace {

/// A hyperparameter of one stage, and the leaves for which it is meant.
struct Setting {
  std::size_t stage;
  std::size_t index;
  std::vector<std::size_t> leaves;
};

/// Never empty.
std::vector<Setting> find_settings(std::string_view caller, const Arrangement::Content& content, const PathFilter& path,
                                   std::string_view name) {
  const detail::Flags chosen = detail::choose_leaves(caller, path, content.model);
  std::vector<Setting> settings;
  std::set<std::string_view> known;
  for (std::size_t stage = 0; stage < content.stages.size(); ++stage) {
    std::vector<std::size_t> leaves = content.stages[stage].leaves;
    std::erase_if(leaves, [&](std::size_t leaf) { return !chosen[leaf]; });
    const std::vector<std::string>& names = content.stages[stage].rule->names;
    for (std::size_t index = 0; index < names.size() && !leaves.empty(); ++index) {
      known.insert(names[index]);
      if (names[index] == name) settings.push_back({stage, index, leaves});
    }
  }
  if (!settings.empty()) return settings;
  detail::fail("{}: no rule of the chosen parameters has a hyperparameter \"{}\". They have {}.", caller, name,
               known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", ")));
}

State with_frozen(std::string_view caller, State state, const PathFilter& path, bool is_frozen) {
  Arrangement::Content content = Optimiser::arrangement(state).content(caller);
  const detail::Flags chosen = detail::choose_leaves(caller, path, content.model);
  for (std::size_t leaf = 0; leaf < chosen.size(); ++leaf) {
    if (chosen[leaf]) content.slots[leaf].is_frozen = is_frozen;
  }
  Optimiser::arrangement(state).set_content(std::move(content));
  return state;
}

void apply_setting(const Setting& setting, const Number& value, State& state) {
  const Arrangement before = Optimiser::arrangement(state);
  const Arrangement::Content& content = before.content("optim::adjust");
  const Stage& stage = content.stages[setting.stage];
  auto schedules = stage.schedules[setting.index];
  std::vector<bool> chosen(schedules.size());
  for (const std::size_t leaf : setting.leaves) {
    chosen[stage.rows[leaf]] = true;
    schedules[leaf] = detail::NumberAccess::schedule(value);
  }
  Tensor& values = Optimiser::numbers(state)[stage.hyperparameter(setting.index)];
  values = where(tensor(chosen).to(values.device()), value.tensor().to(values.dtype()).to(values.device()), values);
  if (schedules == stage.schedules[setting.index]) return;
  Arrangement::Content changed = content;
  changed.stages[setting.stage].schedules[setting.index] = std::move(schedules);
  Optimiser::arrangement(state).set_content(std::move(changed));
}

/// Checks the new `values` together with those that stay, since a rule may limit one by another.
void check_setting(const Setting& setting, const Hyperparameters& values, const State& state) {
  const Stage& stage = Optimiser::arrangement(state).content("optim::adjust").stages[setting.stage];
  detail::Numbers proposed = detail::hyperparameters_of(stage, Optimiser::numbers(state), setting.leaves[0]);
  for (const auto& [name, value] : values) {
    const auto known = std::ranges::find(stage.rule->names, name);
    if (known != stage.rule->names.end()) proposed[known - stage.rule->names.begin()] = value;
  }
  detail::check_rule(*stage.rule, proposed);
}

std::string describe(const Stage& stage, const detail::Leaves& numbers, std::size_t leaf) {
  std::vector<std::string> fields;
  for (const Number& number : detail::hyperparameters_of(stage, numbers, leaf)) {
    fields.push_back(fmt::format("{} = {:g}", stage.rule->names[fields.size()], number.value()));
  }
  return fmt::format("{}({})", detail::type_name(stage.rule->type), fmt::join(fields, ", "));
}

}  // namespace

const Tensor& State::step() const {
  arrangement_.content("optim::State::step");
  return numbers_[0];
}

Tensor State::hyperparameter(std::string_view name, const PathFilter& path) const {
  constexpr std::string_view kCaller = "optim::State::hyperparameter";
  const Arrangement::Content& content = arrangement_.content(kCaller);
  const Setting first = find_settings(kCaller, content, path, name)[0];
  return detail::hyperparameters_of(content.stages[first.stage], numbers_, first.leaves[0])[first.index].tensor();
}

std::string to_string(const State& state) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content("to_string");
  std::vector<std::vector<std::string>> rules(content.slots.size());
  for (const Stage& stage : content.stages) {
    for (const std::size_t leaf : stage.leaves) rules[leaf].push_back(describe(stage, Optimiser::numbers(state), leaf));
  }
  std::vector<std::string> lines;
  for (std::size_t leaf = 0; leaf < rules.size(); ++leaf) {
    const detail::Slot& slot = content.slots[leaf];
    const std::string& path = content.model.paths[leaf];
    if (!slot.is_parameter) continue;
    if (slot.master) rules[leaf].push_back(fmt::format("on a {} copy", slot.working));
    if (slot.is_frozen) rules[leaf].emplace_back("frozen");
    lines.push_back(fmt::format("{}{}{}", path, path.empty() ? "" : ": ", fmt::join(rules[leaf], ", ")));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::ostream& operator<<(std::ostream& out, const State& state) { return out << to_string(state); }

State freeze(const State& state, const PathFilter& path) { return with_frozen("optim::freeze", state, path, true); }

State thaw(const State& state, const PathFilter& path) { return with_frozen("optim::thaw", state, path, false); }

State adjust(const State& state, const Hyperparameters& values) { return adjust(state, "", values); }

State adjust(const State& state, const PathFilter& path, const Hyperparameters& values) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content("optim::adjust");
  State adjusted = state;
  for (const auto& [name, value] : values) {
    for (const Setting& setting : find_settings("optim::adjust", content, path, name)) {
      check_setting(setting, values, state);
      apply_setting(setting, value, adjusted);
    }
  }
  return adjusted;
}

}  // namespace weft::optim
