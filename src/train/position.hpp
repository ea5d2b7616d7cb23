#pragma once
// The progress of `fit`. The Trainer holds it, so that it is saved in the Trainer's checkpoints.

#include "weft/train/fit.hpp"

namespace weft::detail {

/// Weighted means. The totals stay on their device, so that no step waits for them.
class Means {
 public:
  /// Adds the result of a batch. The loss is weighted by `loss_weight` if that is given, and otherwise by `rows`.
  void add(const StepResult& result, std::int64_t rows, const std::optional<Tensor>& loss_weight);
  /// Appends the means to `epoch`, with `prefix` before each name.
  void report(const std::string& prefix, Epoch& epoch) const;

  Tree stored() const;
  static Means restored(const Tree& stored);

 private:
  struct Total {
    std::string name;
    Tensor sum = zeros({});
    Tensor weight = zeros({});
    std::int64_t rows = 0;  // the total rows of the batches that have no explicit weight
  };

  void add(const std::string& name, const Tensor& value, std::int64_t rows, const std::optional<Tensor>& weight);

  std::vector<Total> totals_;
};

struct Position {
  /// The finished epochs, and the best of them if early stopping is on.
  std::vector<Epoch> epochs{};
  std::int64_t best_epoch = 0;
  std::optional<nn::Variables> best{};

  // The current epoch: its finished batches, the data's rows and batch size, and the random key that shuffles it.
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  std::int64_t batch_size = 0;
  Tensor order{};
  Means means{};

  /// The checksums of the training sets that the run has used, with the current one last, and of its validation set.
  std::vector<std::int64_t> datasets{};
  std::optional<std::int64_t> validation{};

  Tree stored() const;
  static Position restored(const Tree& stored);
};

/// What a Trainer keeps for `fit`.
struct RunMemo {
  /// Empty until `fit` has run.
  std::optional<Position> position{};
  /// The optimiser's settings when the run began. Empty if a restored file did not have them.
  Tree first_settings{};
  /// The checkpoints that this run has been saved to or restored from, with the latest last.
  std::vector<std::string> files{};
  /// The user's extra data in the latest checkpoint.
  Tree extra{};

  void note_file(const std::string& path);
  bool has_file(const std::string& path) const;
};

struct TrainerAccess {
  static Device device(const Trainer& trainer);
  static bool may_skip(const Trainer& trainer);
  /// The denominator of the last loss's mean, if a loss function has reported one.
  static std::optional<Tensor> loss_weight(const Trainer& trainer);
  /// Null unless several processes share the training.
  static Team* team(const Trainer& trainer);
  static RunMemo& memo(Trainer& trainer);
};

/// The plain value at `path` in a checkpoint.
template <class T>
T stored_value(const Tree& stored, const std::string& path) {
  const Tree::Value value = stored.value(path);
  if (!std::holds_alternative<T>(value)) throw Error("it is damaged: \"" + path + "\" has the wrong kind of value");
  return std::get<T>(value);
}

}  // namespace weft::detail
