#include "train/tasks.hpp"

#include "core/fail.hpp"
#include "nn/losses/loss_weight.hpp"
#include "nn/model/precision.hpp"
#include "optim/arrangement.hpp"
#include "train/sharing.hpp"
#include "tree/overwrite.hpp"
#include "weft/nn/model.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/transform/grad.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::detail {

namespace {

// Dynamic loss scaling: small gradients underflow in float16, so the loss is scaled up as far as overflow allows.
constexpr float kFirstScale = 65536;
constexpr float kLargestScale = 16777216;
constexpr std::int64_t kStepsBeforeDoubling = 2000;

bool is_input_name(std::string_view name) { return name == "x" || name.starts_with("input"); }

/// The denominator of the loss's mean: the weight that the objective returns, or else the one its loss function
/// reported.
std::optional<Tensor> loss_weight(const LossWeights& noted, const Tensor& loss, const Tree& statistics) {
  const std::optional<Tensor> given = batch_weight(statistics);
  return given ? reshape(*given, {}) : noted.of(loss);
}

/// `optim::update`, after `average_step` if there is a Team.
std::pair<optim::State, Tree> optimise(const Carry& carry, const Tree& gradients) {
  auto [next, leaves] = run_optimiser(carry.optimiser, named_leaves(carry.params), {named_leaves(gradients)}, true);
  return {std::move(next), unflatten(carry.params, leaves)};
}

/// The first leaf that is trained and has a gradient that is not finite, or -1.
Tensor first_non_finite(const Carry& carry, const Tree& gradients) {
  const Leaves leaves =
      aligned("Trainer (the parameters and the gradients)", named_leaves(carry.params), named_leaves(gradients));
  const Flags is_trained = trained_leaves(carry);
  Tensor first = scalar(std::int64_t{-1});
  for (std::size_t leaf = leaves.size(); leaf-- > 0;) {
    if (is_trained[leaf]) first = where(all_finite(leaves[leaf]), first, static_cast<std::int64_t>(leaf));
  }
  return first;
}

template <class T>
T either(const Tensor& is_finite, const T& next, const T& before) {
  return tree_map([&](const Tensor& a, const Tensor& b) { return where(is_finite, a, b); }, next, before);
}

/// `either` for the model's state, whose structure may have changed. A new float tensor falls back on zeros.
Tree either_state(const Tensor& is_finite, const Tree& next, const Tree& before) {
  const auto choose = [&](const std::string& path, const Tensor& leaf) {
    const std::optional<Tensor> old = weft::find(before, path);
    if (old && old->shape() == leaf.shape() && old->dtype() == leaf.dtype()) return where(is_finite, leaf, *old);
    return is_inexact(leaf.dtype()) ? where(is_finite, leaf, 0) : leaf;
  };
  return tree_map_with_path(choose, next);
}

void rescale(const Tensor& is_finite, Tree& guard) {
  const Tensor streak = where(is_finite, guard.at("streak") + 1, 0);
  const Tensor factor = where(is_finite, where(streak == kStepsBeforeDoubling, 2.0, 1.0), 0.5);
  guard.set("scale", clip(guard.at("scale") * factor, 1, kLargestScale));
  guard.set("streak", where(streak == kStepsBeforeDoubling, 0, streak));
}

}  // namespace

Flags trained_leaves(const Carry& carry) {
  const auto positions = require_optimiser_for("Trainer", carry.optimiser, named_leaves(carry.params));
  const std::vector<Slot>& slots = Optimiser::arrangement(carry.optimiser).content("Trainer").slots;
  Flags is_trained(positions.size());
  for (std::size_t leaf = 0; leaf < slots.size(); ++leaf)
    is_trained[positions[leaf]] = slots[leaf].is_parameter && !slots[leaf].is_frozen;
  return is_trained;
}

Tree lasting(const Tree& state) {
  return partition(state,
                   [](const std::string& path) { return ('.' + path + '.').find(".carry.") == std::string::npos; })
      .first;
}

bool is_target_name(std::string_view name) {
  return name == "y" || name == "1" || name.starts_with("label") || name.starts_with("target");
}

void require_known_target(const Tree& batch) {
  const std::span<const Tree::Child> parts = batch.children();
  if (!TreeAccess::is_sorted_by_name(batch) || parts.size() != 2) return;
  if (is_target_name(parts[0].first) != is_target_name(parts[1].first)) return;
  if (is_input_name(parts[0].first) && !is_input_name(parts[1].first)) return;
  fail(
      "Trainer: the batch has \"{}\" and \"{}\" in the order of their names, which does not say which is the target. "
      "Give a pair (input, target), or name the target \"y\", \"label\" or \"target\".",
      parts[0].first, parts[1].first);
}

Tasks::Tasks(const nn::Layer& model, Objective objective, const TrainerOptions& options)
    : model_(options.compute_dtype ? mixed_precision(*options.compute_dtype, model) : model),
      objective_(std::move(objective)),
      non_finite_(options.non_finite),
      scales_loss_(options.compute_dtype == DType::f16) {
  if (!objective_) fail("Trainer: the objective is empty.");
}

Carry Tasks::start(const Tree& params, const Tree& state, const optim::Rule& rule) const {
  Tree guard;
  if (scales_loss_) guard = {{"scale", scalar(kFirstScale)}, {"streak", zeros({}, DType::i64)}};
  if (scales_loss_ || non_finite_ != NonFinite::apply) guard.set("skipped", zeros({}, DType::i64));
  const Carry carry{params, optim::setup(rule, params), guard, clone(state)};
  Team* team = team_of(carry.optimiser);
  return team != nullptr ? start_together(*team, carry) : carry;
}

std::pair<Outcome, Tree> Tasks::differentiate(const Carry& carry, const Tree& batch) const {
  const Differentiation call(flatten(carry.params), trained_leaves(carry));
  const LossWeights weights;
  const auto [loss, state, statistics] =
      objective_(model_, unflatten(carry.params, call.variables()), carry.state, batch);
  Leaves gradients = call.gradient(scales_loss_ ? loss * carry.guard.at("scale") : loss);
  for (Tensor& gradient : gradients) {
    if (scales_loss_ && is_inexact(gradient.dtype())) gradient /= carry.guard.at("scale");
  }
  return {{loss, clone(statistics), unflatten(carry.params, gradients), {}, loss_weight(weights, loss, statistics)},
          clone(state)};
}

Carry Tasks::update(const Carry& carry, const Tree& gradients, const Tree& state, Outcome& outcome) const {
  if (carry.guard.empty()) {
    const auto [optimiser, params] = optimise(carry, gradients);
    return {params, optimiser, {}, state};
  }
  const Tensor leaf = first_non_finite(carry, gradients);
  const Tensor culprit = where(leaf < 0 && isnan(reshape(outcome.loss, {})), Outcome::kLoss, leaf);
  const Tensor is_finite = culprit < 0;
  // Non-finite gradients become zeros, because a rule such as ClipNorm would throw on them. That update is discarded.
  const auto [optimiser, params] = optimise(carry, either(is_finite, gradients, zeros_like(gradients)));

  Tree guard = carry.guard;
  Tensor is_skipped = !is_finite;
  if (non_finite_ == NonFinite::raise) {
    // While the loss scale is above 1 it may have caused the overflow, so the step is skipped without an error.
    is_skipped = is_skipped && (scales_loss_ ? guard.at("scale") > 1 : scalar(false));
    outcome.culprit = where(is_skipped, -1, culprit);
  }
  guard.set("skipped", guard.at("skipped") + is_skipped);
  if (scales_loss_) rescale(is_finite, guard);
  return {either(is_finite, params, carry.params), either(is_finite, optimiser, carry.optimiser), guard,
          either_state(is_finite, state, carry.state)};
}

std::pair<Carry, Outcome> Tasks::run(Task task, const Carry& carry, const Tree& input) const {
  if (task == Task::evaluate) {
    const LossWeights weights;
    const auto [loss, state, statistics] = objective_(model_, carry.params, nn::testmode(carry.state), input);
    return {carry, {.loss = loss, .statistics = statistics, .loss_weight = loss_weight(weights, loss, statistics)}};
  }
  auto [outcome, state] =
      task == Task::apply_gradients ? std::pair{Outcome{.gradients = input}, carry.state} : differentiate(carry, input);
  if (Team* team = team_of(carry.optimiser))
    average_step(*team, carry, task == Task::apply_gradients ? Tree() : input, outcome, state);
  if (task == Task::compute_gradients) {
    if (!carry.guard.empty()) state = either_state(first_non_finite(carry, outcome.gradients) < 0, state, carry.state);
    return {{carry.params, carry.optimiser, carry.guard, state}, outcome};
  }
  const Carry next = update(carry, std::exchange(outcome.gradients, {}), state, outcome);
  return {next, outcome};
}

Objective supervised(Loss loss) {
  return [loss = std::move(loss)](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    std::vector parts(batch.children().begin(), batch.children().end());
    if (parts.size() == 2 && is_target_name(parts[0].first) && !is_target_name(parts[1].first))
      std::swap(parts[0], parts[1]);
    if (parts.size() != 2 || !parts[1].second.is_tensor()) {
      fail(
          "Trainer: with a loss, a batch is (input, target), but this is {}. For other batches, give an objective. To "
          "`fit`, pass a vector of batches as data::Source(batches).",
          summary(batch));
    }
    const auto [prediction, next] = model.apply(parts[0].second, params, state);
    if (!prediction.is_tensor()) {
      fail("Trainer: a loss takes one tensor, but the model gave {}. For other outputs, give an objective.",
           summary(prediction));
    }
    return std::tuple{loss(prediction.at(""), parts[1].second.at("")), next, Tree()};
  };
}

}  // namespace weft::detail
