#pragma once

#include <iterator>

#include "weft/tree/tools.hpp"

namespace weft::data {

/// Number `index`, from 0, of `count` shares.
struct Shard {
  int index = 0;
  int count = 1;
};

struct BatchOptions {
  /// A random key, which decides the order of the rows. Without one they stay in order.
  Tensor shuffle{};
  /// Leaves out a last batch that would be smaller than the others.
  bool drop_last = false;
  /// Takes only this share of each batch. The shares differ by at most one row, and may be empty.
  Shard shard{};
};

}  // namespace weft::data

namespace weft::detail {

/// Cuts tensors that share their first axis into batches.
class Batcher {
 public:
  Batcher(const NamedLeaves& dataset, std::int64_t batch_size, const data::BatchOptions& options);

  std::int64_t count() const { return count_; }
  Leaves batch(std::int64_t index) const;

 private:
  Leaves leaves_;
  Leaves orders_;  // the shuffled row numbers, on the device of each leaf; none if the rows stay in order
  std::int64_t batch_size_;
  data::Shard shard_;
  std::int64_t count_ = 0;
};

}  // namespace weft::detail

namespace weft::data {

/// One pass over a dataset. Each batch is a `T`, made when it is asked for.
template <class T>
class Batches {
 public:
  class Iterator {
   public:
    using value_type = T;
    using reference = T;
    using difference_type = std::int64_t;
    using iterator_category = std::input_iterator_tag;
    using iterator_concept = std::forward_iterator_tag;

    Iterator() = default;
    T operator*() const { return (*batches_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {batches_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    friend Batches;
    Iterator(const Batches* batches, std::int64_t index) : batches_(batches), index_(index) {}

    const Batches* batches_ = nullptr;
    std::int64_t index_ = 0;
  };

  Batches(const T& dataset, std::int64_t batch_size, const BatchOptions& options)
      : batcher_(detail::named_leaves(dataset), batch_size, options), dataset_(dataset) {}

  /// The number of batches.
  std::int64_t size() const { return batcher_.count(); }
  /// Any batch, without making those before it.
  T operator[](std::int64_t index) const { return detail::unflatten(dataset_, batcher_.batch(index)); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

 private:
  detail::Batcher batcher_;
  T dataset_;
};

/// Batches of the rows of `dataset`, a tree whose tensors share their first axis. They stay on their devices.
///
///     for (auto [x, y] : data::batches(std::pair{images, labels}, 128, {.shuffle = random::fold_in(key, epoch)}))
template <class T = Tree>
Batches<T> batches(const T& dataset, std::int64_t batch_size, const BatchOptions& options = {}) {
  return {dataset, batch_size, options};
}

}  // namespace weft::data
