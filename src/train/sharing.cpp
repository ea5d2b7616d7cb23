#include "train/sharing.hpp"

#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "platform/hash.hpp"
#include "tensor/node.hpp"
#include "transform/leaves.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/random.hpp"

namespace weft::detail {

namespace {

constexpr const char* kWeightName = "batch_weight";

/// The denominator of the loss's mean: the weight that the objective or the loss function reports, or else the rows of
/// the batch's target, or of its first tensor.
Tensor weight_of(const Tree& batch, const Outcome& outcome) {
  if (outcome.loss_weight) return *outcome.loss_weight;
  const auto target =
      std::ranges::find_if(batch.children(), [](const auto& part) { return is_target_name(part.first); });
  const Leaves leaves = flatten(target != batch.children().end() ? target->second : batch);
  return scalar(leaves.empty() || leaves[0].rank() == 0 ? std::int64_t{1} : leaves[0].size(0));
}

/// Adds the leaves that `is_shared` picks to `shares`, and the others to `own`.
void sort_leaves(std::string_view branch, NamedLeaves& tree, const auto& is_shared, Shares& shares, Leaves& own) {
  for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
    if (is_shared(leaf)) {
      shares.add(fmt::format("{}.{}", branch, tree.paths[leaf]), tree.leaves[leaf]);
    } else if (tree.leaves[leaf].defined() && is_recorded(tree.leaves[leaf])) {
      own.push_back(tree.leaves[leaf]);
    }
  }
}

void sort_result(Tensor& loss, NamedLeaves& statistics, Shares& shares, Leaves& own) {
  shares.add("loss", loss);
  const auto is_shared = [&](std::size_t leaf) { return is_shared_statistic(statistics.leaves[leaf]); };
  sort_leaves("statistics", statistics, is_shared, shares, own);
}

std::size_t hash_of_values(const Leaves& leaves) {
  std::size_t hash = 0;
  for (const Tensor& leaf : leaves) {
    const Array values = host_values("Trainer", leaf);
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.bytes());
    hash = hash * 1000003 + stable_hash(bytes);
  }
  return hash;
}

}  // namespace

std::optional<Tensor> batch_weight(const Tree& statistics) {
  if (!statistics.contains(kWeightName) || !statistics[kWeightName].is_tensor()) return {};
  Tensor given = statistics.at(kWeightName);
  if (given.size() != 1) fail("Trainer: \"{}\" must be one number, but is {}.", kWeightName, given.spec());
  return given;
}

void Stamps::note(const Tree& new_params) { params = hash_of_values(flatten(new_params)); }

void Stamps::note(const optim::State& new_optimiser) { optimiser = hash_of_values(Optimiser::numbers(new_optimiser)); }

Carry start_together(Team& team, const Carry& carry) {
  Carry first{carry.params, carry.optimiser, carry.guard, lasting(carry.state)};
  first = unflatten(first, team.broadcast("Trainer", named_leaves(first), 0));
  const auto from_first = [&](const std::string& path, const Tensor& own) {
    return weft::find(first.state, path).value_or(own);
  };
  first.state = with_own_keys(team, tree_map_with_path(from_first, carry.state));
  return first;
}

Tree with_own_keys(const Team& team, const Tree& state) {
  const auto own = [&](const Tensor& x) {
    return team.rank() > 0 && x.dtype() == DType::u64 && x.rank() == 0 ? random::fold_in(x, team.rank()) : x;
  };
  return tree_map(own, state);
}

void average_step(Team& team, const Carry& before, const Tree& batch, Outcome& outcome, Tree& state) {
  NamedLeaves gradients = named_leaves(before.params);
  gradients.leaves = aligned("Trainer (the parameters and the gradients)", gradients, named_leaves(outcome.gradients));
  NamedLeaves statistics = named_leaves(outcome.statistics);
  NamedLeaves next = named_leaves(state);
  const Flags is_trained = trained_leaves(before);
  const Tree kept = lasting(before.state);
  const auto has_moved = [&](std::size_t leaf) {
    const std::optional<Tensor> old = weft::find(kept, next.paths[leaf]);
    return old && is_inexact(next.leaves[leaf].dtype()) && &node_of(*old) != &node_of(next.leaves[leaf]);
  };

  const Tensor weight = weight_of(batch, outcome);
  Shares shares(before.optimiser);
  Leaves own;
  sort_leaves("gradients", gradients, [&](std::size_t leaf) { return is_trained[leaf]; }, shares, own);
  sort_result(outcome.loss, statistics, shares, own);
  sort_leaves("state", next, has_moved, shares, own);
  outcome.loss_weight = team.average("a Trainer's step", shares, weight, own);

  outcome.gradients = unflatten(before.params, gradients.leaves);
  outcome.statistics = unflatten(outcome.statistics, statistics.leaves);
  state = unflatten(state, next.leaves);
}

Outcome average_result(Team& team, const Tree& batch, Outcome outcome) {
  NamedLeaves statistics = named_leaves(outcome.statistics);
  Shares shares;
  Leaves own;
  const Tensor weight = weight_of(batch, outcome);
  sort_result(outcome.loss, statistics, shares, own);
  outcome.loss_weight = team.average("fit's validation", shares, weight, {});
  outcome.statistics = unflatten(outcome.statistics, statistics.leaves);
  return outcome;
}

}  // namespace weft::detail
