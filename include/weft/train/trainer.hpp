#pragma once

#include "weft/nn/layer.hpp"
#include "weft/optim/state.hpp"
#include "weft/transform/jit.hpp"

namespace weft {

/// Any function from (prediction, target) to a tensor with one element.
class Loss {
 public:
  Loss(Tensor (*function)(const Tensor&, const Tensor&)) : function_(function) {}
  template <class F>
    requires(std::is_class_v<F> && !std::same_as<F, Loss> &&
             std::is_invocable_r_v<Tensor, const F&, const Tensor&, const Tensor&>)
  Loss(F function) : function_(std::move(function)) {}

  Tensor operator()(const Tensor& prediction, const Tensor& target) const { return function_(prediction, target); }

 private:
  std::function<Tensor(const Tensor&, const Tensor&)> function_;
};

/// Owns a model's parameters, state and optimiser, and trains them with one compiled step per batch.
/// It runs on the device of `params`. One thread at a time may use a Trainer.
class Trainer {
 public:
  Trainer(nn::Layer model, const Tree& params, const Tree& state, const optim::Rule& rule, Loss loss);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Computes the loss and its gradient, updates in place, and returns the loss from before the update.
  /// Each new batch shape compiles once. A step that throws has changed nothing.
  Tensor step(const Tensor& x, const Tensor& target);

  // Snapshots: later steps do not change what these return.
  Tree params() const;
  Tree state() const;
  optim::State optimiser_state() const;

  /// Goes on with `state`, such as `optim::adjust(trainer.optimiser_state(), {{"lr", 1e-4}})`.
  void set_optimiser_state(const optim::State& state);
  // The functions of `optim` with these names, on the optimiser's state.
  void adjust(const optim::Hyperparameters& values) { adjust("", values); }
  void adjust(const PathFilter& path, const optim::Hyperparameters& values);
  void freeze(const PathFilter& path = "");
  void thaw(const PathFilter& path = "");

  /// The steps taken so far.
  std::int64_t steps() const;
  JitStats stats() const;

 private:
  struct Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace weft
