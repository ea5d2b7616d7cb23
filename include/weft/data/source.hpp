#pragma once

// Batches that are made when they are needed, for data that does not fit in memory.

#include <iterator>
#include <memory>

#include "weft/tree/paths.hpp"

namespace weft::data {

/// The batches of an epoch. Each may be any tree.
class Source {
 public:
  /// Gives the next batch, or nothing after the last.
  using Reader = std::function<std::optional<Tree>()>;

  Source() = default;

  /// `make(index)` gives each batch, from 0 to below `count`. `make(index, key)` also gets a random key, which differs
  /// from batch to batch and from epoch to epoch. All passes and all copies of the Source call the same `make`.
  template <class F>
  Source(std::int64_t count, F make) : count_(count), is_random_(!std::invocable<F&, std::int64_t>) {
    make_ = [held = std::make_shared<F>(std::move(make))](std::int64_t index, const Tensor& key) {
      if constexpr (std::invocable<F&, std::int64_t>) {
        return to_tree((*held)(index));
      } else {
        return to_tree((*held)(index, key));
      }
    };
  }

  /// A range, which is passed through once in each epoch. It is held by reference, unless it is a temporary.
  template <std::ranges::input_range Range>
  explicit Source(Range&& range) {
    const auto held = std::make_shared<std::tuple<Range>>(std::forward<Range>(range));
    if constexpr (requires { range[std::int64_t{0}], std::ssize(range); }) {
      *this = Source(std::ssize(std::get<0>(*held)), [held](std::int64_t index) { return std::get<0>(*held)[index]; });
    } else {
      begin_ = [held]() -> Reader {
        const auto at = std::make_shared<std::ranges::iterator_t<Range>>(std::ranges::begin(std::get<0>(*held)));
        return [held, at, is_first = true]() mutable -> std::optional<Tree> {
          if (!std::exchange(is_first, false)) ++*at;
          return *at == std::ranges::end(std::get<0>(*held)) ? std::nullopt : std::optional(to_tree(**at));
        };
      };
    }
  }

  bool empty() const { return !make_ && !begin_; }
  /// Whether its function takes a random key.
  bool is_random() const { return is_random_; }
  /// Empty for a range that cannot be indexed.
  std::optional<std::int64_t> size() const { return count_; }

  /// One pass, without its `first` batches. `shuffle` is undefined, or a random key that decides their order.
  Reader read(const Tensor& shuffle = {}, std::int64_t first = 0) const;

 private:
  std::optional<std::int64_t> count_;
  bool is_random_ = false;
  std::function<Tree(std::int64_t, const Tensor&)> make_;
  std::function<Reader()> begin_;
};

/// One pass, whose batches another thread makes and moves to a device ahead of their use. An exception there is thrown
/// here, when its batch is due.
///
///     for (const Tree& batch : data::Prefetched(source.read(key), Device::cuda())) trainer.step(batch);
class Prefetched {
 public:
  class Iterator {
   public:
    using value_type = Tree;
    using difference_type = std::int64_t;

    explicit Iterator(Prefetched& batches) : batches_(&batches), batch_(batches.next()) {}
    const Tree& operator*() const { return batch_.value(); }
    Iterator& operator++() { return *this = Iterator(*batches_); }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !batch_; }

   private:
    Prefetched* batches_;
    std::optional<Tree> batch_;
  };

  /// `depth` is the most batches that wait. With 0, each is made on this thread when it is due.
  explicit Prefetched(Source::Reader reader, Device device = Device::cpu(), std::int64_t depth = 2);
  Prefetched(Prefetched&&) noexcept;
  Prefetched& operator=(Prefetched&&) noexcept;
  /// Waits for the batch that is being made.
  ~Prefetched();

  /// Empty after the last.
  std::optional<Tree> next();
  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace weft::data
