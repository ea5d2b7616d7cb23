#pragma once
// How far `fit` has come. A Trainer holds it, so that its checkpoints do.

#include "weft/train/fit.hpp"

namespace weft::detail {

/// Weighted means. The totals stay on their device, so that no step waits for them.
class Means {
 public:
  /// The result of a batch of `rows`, whose loss is a mean over `loss_weight` if that is given.
  void add(const StepResult& result, std::int64_t rows, const std::optional<Tensor>& loss_weight);
  /// Appends them to `epoch`, with `prefix` before each name.
  void report(const std::string& prefix, Epoch& epoch) const;

  Tree stored() const;
  static Means restored(const Tree& stored);

 private:
  struct Total {
    std::string name;
    Tensor sum = zeros({});
    Tensor weight = zeros({});
    std::int64_t rows = 0;  // those of the batches that have no other weight
  };

  void add(const std::string& name, const Tensor& value, std::int64_t rows, const std::optional<Tensor>& weight);

  std::vector<Total> totals_;
};

struct Position {
  /// Those that are done, and the best of them if there is early stopping.
  std::vector<Epoch> epochs{};
  std::int64_t best_epoch = 0;
  std::optional<nn::Variables> best{};

  // The epoch that is under way: the batches that are done, how the data is cut, and the key of its order.
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  std::int64_t batch_size = 0;
  Tensor order{};
  Means means{};

  /// The checksum of each dataset that the run has had, with the present one last, and that of its validation data.
  std::vector<std::int64_t> datasets{};
  std::optional<std::int64_t> validation{};

  Tree stored() const;
  static Position restored(const Tree& stored);
};

/// What a Trainer keeps for `fit`.
struct RunMemo {
  /// Empty unless that has run.
  std::optional<Position> position{};
  /// The optimiser's settings when the run began. Empty if a restored file did not have them.
  Tree first_settings{};
  /// The checkpoints that this run has been saved to or restored from, with the latest last.
  std::vector<std::string> files{};
  /// Of the latest.
  Tree extra{};

  void note_file(const std::string& path);
  bool has_file(const std::string& path) const;
};

struct TrainerAccess {
  static bool may_skip(const Trainer& trainer);
  /// What the last loss is a mean over, if a loss function has said so.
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
