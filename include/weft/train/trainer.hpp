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
    requires(std::is_class_v<F> && !std::same_as<F, Loss> && detail::GivesTensor<F, const Tensor&, const Tensor&>)
  Loss(F function) : function_(std::move(function)) {}

  Tensor operator()(const Tensor& prediction, const Tensor& target) const { return function_(prediction, target); }

 private:
  std::function<Tensor(const Tensor&, const Tensor&)> function_;
};

/// From (model, parameters, state, batch) to (loss, next state, statistics).
using Objective =
    std::function<std::tuple<Tensor, Tree, Tree>(const nn::Layer&, const Tree&, const Tree&, const Tree&)>;

/// What a step does if a gradient holds an infinity or a NaN: use it all the same, change nothing, or throw.
enum class NonFinite : std::uint8_t { apply, skip, raise };

struct TrainerOptions {
  NonFinite non_finite = NonFinite::apply;
  /// Mixed precision: the model runs in this dtype, while the parameters, the loss and the update keep theirs. With
  /// float16 the loss is scaled, and a step that overflows is skipped and halves the scale.
  std::optional<DType> compute_dtype{};
};

struct StepResult {
  Tensor loss;
  Tree statistics;
};

struct GradientResult {
  /// Zeros for frozen parameters.
  Tree gradients;
  Tensor loss;
  Tree statistics;
};

namespace detail {
struct TrainerAccess;

/// A pair, a struct or any other tree that `to_tree` must convert.
template <class T>
concept OtherTree = IsTree<T> && !std::convertible_to<T, Tree>;

/// `like`, with the tensors that `tree` has under the same paths.
template <class T>
T from_tree(const T& like, const Tree& tree) {
  Leaves leaves;
  for (const std::string& path : named_leaves(like).paths) leaves.push_back(tree.at(path));
  return unflatten(like, leaves);
}

inline StepResult with_statistics(const Tensor& loss) { return {loss, {}}; }
inline StepResult with_statistics(const std::pair<Tensor, Tree>& both) { return {both.first, both.second}; }
}  // namespace detail

/// Owns a model's parameters, state and optimiser, and trains them with one compiled step per batch.
/// It runs on the device of `params`. One thread at a time may use a Trainer.
///
/// With a Loss, a batch is (input, target), in that order unless the first is named "y", "label..." or "target...". In
/// a map, the target needs such a name, or the first key must be "x" or "input...". An Objective gets it as a Tree, in
/// which two separate tensors are "x" and "y". Each new batch shape compiles once. A call that throws has changed
/// nothing.
class Trainer {
 public:
  Trainer(const nn::Layer& model, const Tree& params, const Tree& state, const optim::Rule& rule, Loss loss,
          const TrainerOptions& options = {});
  Trainer(const nn::Layer& model, const Tree& params, const Tree& state, const optim::Rule& rule, Objective objective,
          const TrainerOptions& options = {});
  /// Without a model: `params` is any tree, and `loss` takes one like it, and then a batch as a Tree if it has any. It
  /// gives a tensor, or a pair of that and a Tree of statistics.
  template <detail::IsTree Params, class F>
  Trainer(const Params& params, const optim::Rule& rule, F loss, const TrainerOptions& options = {})
      : Trainer(
            to_tree(params), rule,
            [like = detail::skeleton(params), loss = std::move(loss)](const Tree& own, const Tree& batch) {
              const Params typed = detail::from_tree(like, own);
              if constexpr (std::invocable<const F&, const Params&, const Tree&>) {
                return detail::with_statistics(loss(typed, batch));
              } else {
                return detail::with_statistics(loss(typed));
              }
            },
            options, 0) {}
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Computes the loss and its gradient, updates in place, and returns the loss from before the update.
  Tensor step(const Tensor& x, const Tensor& target);
  StepResult step(const Tree& batch = {});
  StepResult step(const detail::OtherTree auto& batch) { return step(to_tree(batch)); }

  /// The loss in test mode. It changes nothing.
  Tensor evaluate(const Tensor& x, const Tensor& target);
  StepResult evaluate(const Tree& batch = {});
  StepResult evaluate(const detail::OtherTree auto& batch) { return evaluate(to_tree(batch)); }

  /// A step in two halves. The first moves the model's state on, and the second updates the parameters.
  GradientResult compute_gradients(const Tensor& x, const Tensor& target) {
    return compute_gradients(Tree{{"x", x}, {"y", target}});
  }
  GradientResult compute_gradients(const Tree& batch);
  GradientResult compute_gradients(const detail::OtherTree auto& batch) { return compute_gradients(to_tree(batch)); }
  void apply_gradients(const Tree& gradients);

  // Snapshots: later steps do not change what these return.
  Tree params() const;
  /// In the form of `like`, such as the struct that the Trainer was given.
  template <class Params>
  Params params(const Params& like) const {
    return detail::from_tree(like, params());
  }
  Tree state() const;
  optim::State optimiser_state() const;

  /// They must have the paths, shapes and dtypes of the present ones.
  void set_params(const Tree& params);
  /// The next step checks it.
  void set_state(const Tree& state);
  /// Goes on with `state`, such as `optim::adjust(trainer.optimiser_state(), {{"lr", 1e-4}})`.
  void set_optimiser_state(const optim::State& state);
  // The functions of `optim` with these names, on the optimiser's state.
  void adjust(const optim::Hyperparameters& values) { adjust("", values); }
  void adjust(const PathFilter& path, const optim::Hyperparameters& values);
  void freeze(const PathFilter& path = "");
  void thaw(const PathFilter& path = "");

  /// Writes a checkpoint: the variables, the optimiser's state, the counts, how far `fit` has come, and `extra`.
  void save(const std::string& path, const Tree& extra = {}) const;
  /// Goes back to a checkpoint of a Trainer with the same model and rules, and gives its `extra`.
  Tree restore(const std::string& path);

  /// The steps so far, and how many of those were skipped.
  std::int64_t steps() const;
  std::int64_t skipped_steps() const;
  JitStats stats() const;
  /// Frees the compiled steps. Each is compiled again when it is next needed.
  void clear_cache();

 private:
  friend struct detail::TrainerAccess;
  using BareObjective = std::function<StepResult(const Tree& params, const Tree& batch)>;

  Trainer(const Tree& params, const optim::Rule& rule, const BareObjective& objective, const TrainerOptions& options,
          int tag);

  struct Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace weft
