#include "train/run.hpp"

#include <fmt/format.h>

#include <set>

#include "core/fail.hpp"
#include "optim/stored_state.hpp"
#include "train/sharing.hpp"
#include "tree/overwrite.hpp"

namespace weft::detail {

namespace {

/// Throws one error with every tensor that only one of the trees has, or that they have with different Specs.
void require_same_tensors(const Tree& stored, const Tree& present) {
  std::map<std::string, std::array<std::string, 2>> specs;
  for (const std::size_t side : {0, 1}) {
    for (const auto& [path, leaf] : (side == 0 ? stored : present).leaves()) {
      specs.try_emplace(path, std::array<std::string, 2>{"absent", "absent"}).first->second[side] =
          to_string(Spec{leaf.shape(), leaf.dtype()});
    }
  }
  std::string differences;
  for (const auto& [path, both] : specs) {
    if (both[0] != both[1])
      differences += fmt::format("\n  '{}' is {} in the file, and {} in the Trainer", path, both[0], both[1]);
  }
  if (!differences.empty()) fail("it is for another model{}", differences);
}

std::set<std::set<std::string>> tie_groups(const Tree& params) {
  const NamedLeaves named = named_leaves(params);
  std::vector<std::set<std::string>> groups(named.leaves.size());
  for (const auto& [path, leaf] : named.places) groups[leaf].insert(path);
  return {groups.begin(), groups.end()};
}

}  // namespace

Tree stored_run(const Run& run, const Tree& extra) {
  return {{"params", run.carry.params},
          {"state", run.carry.state},
          {"optimiser", stored_state(run.carry.optimiser)},
          {"guard", run.carry.guard},
          {"steps", run.steps},
          {"fit", run.position ? run.position->stored() : Tree()},
          {"extra", clone(extra)},
          {"first_settings", run.first_settings}};
}

Run restored_run(const Tree& stored, const Carry& present, const optim::Rule& rule) {
  for (const char* part : {"params", "state", "optimiser", "guard", "steps", "fit", "extra"}) {
    if (!stored.contains(part)) fail("it is not a Trainer's checkpoint, since it has no \"{}\"", part);
  }
  Carry carry{stored["params"], present.optimiser, present.guard, stored["state"]};
  require_same_tensors({{"params", carry.params}, {"state", lasting(carry.state)}},
                       {{"params", present.params}, {"state", lasting(present.state)}});
  // An optimiser has one set of moments for each group of tied parameters.
  if (tie_groups(carry.params) != tie_groups(present.params)) carry.optimiser = optim::setup(rule, carry.params);
  carry.optimiser = restored_state(carry.optimiser, stored["optimiser"]);

  // The Trainer's options may differ from the saved run's, so only the counters that both have are restored.
  for (const auto& [name, own] : present.guard.leaves()) {
    const std::optional<Tensor> given = weft::find(stored["guard"], name);
    if (given && given->shape() == own.shape() && given->dtype() == own.dtype()) carry.guard.set(name, *given);
  }
  if (const Team* team = team_of(carry.optimiser)) carry.state = with_own_keys(*team, carry.state);
  return {carry, stored_value<std::int64_t>(stored, "steps"),
          stored["fit"].empty() ? std::nullopt : std::optional(Position::restored(stored["fit"])),
          stored.find("first_settings").value_or(Tree())};
}

}  // namespace weft::detail
