#pragma once
// The usual loop over epochs.

#include "weft/data/source.hpp"
#include "weft/train/trainer.hpp"

namespace weft {

/// The means over one pass through the data, in which each batch counts by its rows. A loss over labels counts by
/// those that it does not ignore, and an objective may give any weight as the statistic "batch_weight". If the Trainer
/// skips steps, those whose loss is not finite are left out.
struct Epoch {
  /// From 1.
  std::int64_t number;
  /// "loss", and each statistic that has one element, under its path. Then the same on the validation data, with
  /// "validation_" before each name.
  std::vector<std::pair<std::string, double>> metrics;

  double operator[](std::string_view name) const;
};

/// Such as "epoch 3: loss 0.3127, validation_loss 0.3562".
std::ostream& operator<<(std::ostream& out, const Epoch& epoch);

enum class StopReason : std::uint8_t { finished, early_stopping, requested };

struct History {
  /// Only whole ones.
  std::vector<Epoch> epochs{};
  StopReason reason = StopReason::finished;
  /// With early stopping, the number of the best epoch. Otherwise 0.
  std::int64_t best_epoch = 0;

  /// Throws if there is none.
  const Epoch& best() const;
};

struct EarlyStopping {
  std::string monitor = "validation_loss";
  /// Stops after this many epochs in a row that do not beat the best by more than `min_delta`. 0 turns it off.
  std::int64_t patience = 3;
  double min_delta = 0;
  bool maximise = false;
  /// Leaves the Trainer with the parameters and the state of the best epoch.
  bool restore_best = true;
};

/// Lowers every learning rate when a metric has stopped improving, as PyTorch's ReduceLROnPlateau does.
struct ReduceOnPlateau {
  std::string monitor = "validation_loss";
  double factor = 0.1;
  /// The rates fall after one more than this many epochs in a row that do not beat the best by the share `threshold`.
  std::int64_t patience = 10;
  double threshold = 1e-4;
  /// The epochs after a fall that do not count.
  std::int64_t cooldown = 0;
  double min_lr = 0;
  bool maximise = false;
};

/// A `std::stop_token`, or anything else with `stop_requested()`.
class StopSignal {
 public:
  StopSignal() = default;
  template <class Token>
    requires(!std::same_as<Token, StopSignal>) && requires(const Token& token) { token.stop_requested(); }
  StopSignal(Token token) : is_requested_([token = std::move(token)] { return token.stop_requested(); }) {}

  bool stop_requested() const { return is_requested_ && is_requested_(); }

 private:
  std::function<bool()> is_requested_;
};

/// A Tree, to which a pair, a struct or any other tree converts.
struct AnyTree : Tree {
  using Tree::Tree;
  AnyTree(Tree tree = {}) : Tree(std::move(tree)) {}
  AnyTree(const detail::OtherTree auto& tree) : Tree(to_tree(tree)) {}
};

struct FitOptions {
  std::int64_t epochs = 1;
  std::int64_t batch_size = 32;
  /// A random key, from which each epoch gets its order. Without one the rows stay in order.
  Tensor shuffle{};
  bool drop_last = false;
  /// Evaluated after each epoch. It has the form of the training data.
  AnyTree validation{};
  EarlyStopping early_stopping{.patience = 0};
  /// Looked at before each step.
  StopSignal stop{};
  /// These may use the Trainer, to adjust or to save it.
  std::function<void(const StepResult&)> on_step{};
  std::function<void(const Epoch&)> on_epoch{};
  /// A CSV file with a row per epoch, after the rows that it has from earlier runs.
  std::string history_file{};
  /// Saves the Trainer there after each epoch, every `checkpoint_steps` unless that is 0, and when asked to stop. If
  /// the file exists, `fit` resumes it. It first restores it, unless the Trainer's run has been saved there or restored
  /// from there. It throws if the file is behind the Trainer, if it began with other data or hyperparameters, and
  /// before it would save weights that have stopped being finite.
  std::string checkpoint{};
  std::int64_t checkpoint_steps = 0;
  /// Goes on where the Trainer's last `fit` was, here or in a checkpoint. `epochs` then counts those that are done too.
  bool resume = false;
  /// Whether a terminal gets a progress bar.
  bool progress = true;
  /// In place of `validation`, for data that does not fit in memory.
  data::Source validation_source{};
  /// How many batches another thread makes and moves to the device ahead of their steps. With 0, this thread does that.
  std::int64_t prefetch = 2;
  std::optional<ReduceOnPlateau> reduce_on_plateau{};
  /// A folder for TensorBoard. It gets each epoch's metrics, and every `log_steps` steps that step's loss as
  /// "step_loss".
  std::string log_folder{};
  std::int64_t log_steps = 50;
};

/// Trains on batches of the rows of `data`, a tree whose tensors share their first axis.
History fit(Trainer& trainer, const Tree& data, const FitOptions& options = {});

/// Trains on the batches of a Source. `batch_size` and `drop_last` do not apply, and `shuffle` orders whole batches.
History fit(Trainer& trainer, const data::Source& batches, const FitOptions& options = {});

/// The same for a range of batches. One that is also a tree, such as a vector, must be made a Source first.
template <std::ranges::input_range Range>
  requires(!detail::IsTree<std::remove_cvref_t<Range>>)
History fit(Trainer& trainer, Range&& batches, const FitOptions& options = {}) {
  return fit(trainer, data::Source(batches), options);
}

template <detail::OtherTree T>
History fit(Trainer& trainer, const T& data, const FitOptions& options = {}) {
  return fit(trainer, to_tree(data), options);
}

}  // namespace weft
