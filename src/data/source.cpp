#include "weft/data/source.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "core/fail.hpp"
#include "data/permutation.hpp"
#include "weft/backend/threads.hpp"
#include "weft/core/default_dtype.hpp"
#include "weft/ops/random.hpp"
#include "weft/tensor/view.hpp"
#include "weft/tree/tools.hpp"

namespace weft::data {

using detail::fail;

Source::Reader Source::read(const Tensor& shuffle, std::int64_t first) const {
  if (empty()) fail("data::Source: it was given no range and no function.");
  if (!count_) {
    if (shuffle.defined())
      fail(
          "data::Source: a range that cannot be indexed cannot be shuffled. Leave `shuffle` out, and let it choose its "
          "order.");
    return [reader = begin_(), first, has_ended = false]() mutable {
      for (std::int64_t skipped = 0, count = std::exchange(first, 0); skipped < count; ++skipped) {
        if (!reader()) fail("data::Source: {} batches were done already, but the range has only {}.", count, skipped);
      }
      std::optional<Tree> batch = has_ended ? std::nullopt : reader();
      has_ended = !batch;
      return batch;
    };
  }
  if (*count_ < 0) fail("data::Source: the number of batches is {}, but must not be negative.", *count_);
  if (is_random_ && !shuffle.defined())
    fail("data::Source: its function takes a random key, so it needs one as `shuffle`.");
  const Tensor order = shuffle.defined() ? detail::permutation(random::fold_in(shuffle, 0), *count_) : Tensor();
  return [make = make_, count = *count_, order, key = is_random_ ? shuffle : Tensor(),
          next = first]() mutable -> std::optional<Tree> {
    if (next >= count) return std::nullopt;
    const std::int64_t index = order.defined() ? order[next].item<std::int64_t>() : next;
    ++next;
    return make(index, key.defined() ? random::fold_in(key, index + 1) : key);
  };
}

class Prefetched::Queue {
 public:
  Queue(Source::Reader reader, Device device, std::int64_t depth)
      : reader_(std::move(reader)), device_(device), depth_(depth) {
    if (depth < 0) fail("data::Prefetched: the depth is {}, but must not be negative.", depth);
    if (depth > 0)
      thread_ = std::jthread([this, dtype = default_dtype()](const std::stop_token& stop) { fill(stop, dtype); });
  }

  std::optional<Tree> next() {
    if (depth_ == 0) return read();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !waiting_.empty() || has_ended_; });
    if (waiting_.empty()) {
      if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
      return std::nullopt;
    }
    Tree batch = std::move(waiting_.front());
    waiting_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  /// A reader may give views of a buffer that it fills again for the next batch.
  std::optional<Tree> read() {
    const std::optional<Tree> batch = reader_();
    const auto kept = [&](const Tensor& x) {
      return x.device() != device_ ? x.to(device_) : depth_ > 0 ? owned(x) : x;
    };
    return batch ? std::optional(tree_map(kept, *batch)) : std::nullopt;
  }

  void fill(const std::stop_token& stop, DType dtype) {
    const DefaultDType as_its_owner(dtype);
    const ThreadLimit leave_the_pool(1);
    std::exception_ptr error;
    try {
      while (std::optional<Tree> batch = read()) {
        std::unique_lock lock(mutex_);
        waiting_.push_back(std::move(*batch));
        changed_.notify_all();
        changed_.wait(lock, stop, [&] { return std::ssize(waiting_) < depth_; });
        if (stop.stop_requested()) break;
      }
    } catch (...) {
      error = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    std::tie(error_, has_ended_) = std::pair{error, true};
    changed_.notify_all();
  }

  Source::Reader reader_;
  Device device_;
  std::int64_t depth_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Tree> waiting_;
  std::exception_ptr error_;
  bool has_ended_ = false;
  std::jthread thread_;  // last, so that it ends before the rest
};

Prefetched::Prefetched(Source::Reader reader, Device device, std::int64_t depth)
    : queue_(std::make_unique<Queue>(std::move(reader), device, depth)) {}
Prefetched::Prefetched(Prefetched&&) noexcept = default;
Prefetched& Prefetched::operator=(Prefetched&&) noexcept = default;
Prefetched::~Prefetched() = default;

std::optional<Tree> Prefetched::next() { return queue_->next(); }

}  // namespace weft::data
