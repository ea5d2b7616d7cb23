#pragma once
// How far `fit` has come. A Trainer holds it, so that its checkpoints do.

#include "weft/train/fit.hpp"

namespace weft::detail {

/// Means that are weighted by rows. The totals stay on their device, so that no step waits for them.
class Means {
 public:
  void add(const StepResult& result, std::int64_t rows);
  /// Appends them to `epoch`, with `prefix` before each name.
  void report(const std::string& prefix, Epoch& epoch) const;

  Tree stored() const;
  static Means restored(const Tree& stored);

 private:
  struct Total {
    std::string name;
    Tensor sum = zeros({}, DType::f64);
    std::int64_t rows = 0;
  };

  void add(const std::string& name, const Tensor& value, std::int64_t rows);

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

  Tree stored() const;
  static Position restored(const Tree& stored);
};

/// What a Trainer keeps for `fit`.
struct RunMemo {
  /// Empty unless that has run.
  std::optional<Position> position{};
  /// Of the checkpoint that was last saved or restored.
  std::string path{};
  Tree extra{};
};

struct TrainerAccess {
  static bool may_skip(const Trainer& trainer);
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
