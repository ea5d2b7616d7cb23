#pragma once
// What a Trainer computes, as pure functions. trainer.cpp compiles them, and owns the memory that they run on.

#include "weft/train/trainer.hpp"

namespace weft::detail {

/// Everything that a step updates.
struct Carry {
  Tree params;
  optim::State optimiser;
  /// "skipped", if gradients are checked. With float16, also the loss's "scale", and the "streak" of finite steps.
  Tree guard;
  /// It comes last, so that all else can be updated in place when its structure changes.
  Tree state;
  WEFT_FIELDS(params, optimiser, guard, state)
};

/// Per leaf of the parameters: whether the optimiser updates it.
Flags trained_leaves(const Carry& carry);

/// A model's state without the carries of recurrent cells, which are present in some steps and absent in others.
Tree lasting(const Tree& state);

/// Whether a field of a batch with this name is the target of the loss.
bool is_target_name(std::string_view name);

/// Throws if only the order of a map's keys would tell a batch's input from its target.
void require_known_target(const Tree& batch);

enum class Task : std::uint8_t { step, compute_gradients, apply_gradients, evaluate };

inline bool updates_parameters(Task task) { return task == Task::step || task == Task::apply_gradients; }

struct Outcome {
  static constexpr std::int64_t kLoss = INT32_MAX;

  Tensor loss = zeros({});
  Tree statistics{};
  Tree gradients{};
  /// For NonFinite::raise: the first leaf of the parameters whose gradient stopped the update, or `kLoss`, or -1.
  std::optional<Tensor> culprit{};
  /// The denominator of the loss's mean, such as the number of labels not ignored, if a loss function has reported it.
  std::optional<Tensor> loss_weight{};
  WEFT_FIELDS(loss, statistics, gradients, culprit, loss_weight)
};

class Tasks {
 public:
  Tasks(const nn::Layer& model, Objective objective, const TrainerOptions& options);

  Carry start(const Tree& params, const Tree& state, const optim::Rule& rule) const;
  /// `input` is the batch, or the gradients to apply.
  std::pair<Carry, Outcome> run(Task task, const Carry& carry, const Tree& input) const;

 private:
  /// Also returns the model's next state.
  std::pair<Outcome, Tree> differentiate(const Carry& carry, const Tree& batch) const;
  Carry update(const Carry& carry, const Tree& gradients, const Tree& state, Outcome& outcome) const;

  nn::Layer model_;
  Objective objective_;
  NonFinite non_finite_;
  bool scales_loss_;
};

/// `loss(model(x), target)`, for a batch (x, target).
Objective supervised(Loss loss);

}  // namespace weft::detail
