#include "train/feed.hpp"

#include "tensor/node.hpp"
#include "train/resume.hpp"

namespace weft::detail {

std::optional<std::int64_t> Feed::count() const {
  return source_.empty() ? data::batches(rows_, options_.batch_size, {.drop_last = drops_last_}).size()
                         : source_.size();
}

std::int64_t Feed::length() const {
  return flatten(rows_).empty() ? source_.size().value_or(0) : flatten(rows_)[0].size(0);
}

std::int64_t Feed::checksum() const { return source_.empty() ? data_checksum(rows_) : length(); }

Feed::Pass Feed::start(const Tensor& shuffle, std::int64_t first, data::Shard shard, Device device) const {
  if (!source_.empty()) {
    const auto batches = std::make_shared<data::Prefetched>(source_.read(shuffle, first), device, options_.prefetch);
    return [batches, shard]() -> std::optional<Batch> {
      const std::optional<Tree> whole = batches->next();
      if (!whole) return std::nullopt;
      const Leaves leaves = flatten(*whole);
      const std::int64_t rows = leaves.empty() || leaves[0].rank() == 0 ? 1 : leaves[0].size(0);
      return Batch{shard.count > 1 ? data::batches(*whole, rows, {.shard = shard})[0] : *whole, rows};
    };
  }
  // Rows that are in the device's memory already are taken sooner than another thread could hand them over.
  const auto is_at_hand = [&](const Tensor& x) { return x.device() == device && !node_of(x).value.is_borrowed(); };
  const data::Source all(data::batches(rows_, options_.batch_size, {shuffle, drops_last_, shard}));
  const auto batches = std::make_shared<data::Prefetched>(
      all.read({}, first), device, std::ranges::all_of(flatten(rows_), is_at_hand) ? 0 : options_.prefetch);
  return [batches, size = options_.batch_size, left = length() - first * options_.batch_size]() mutable {
    const std::optional<Tree> own = batches->next();
    return own ? std::optional(Batch{*own, std::min(size, std::exchange(left, left - size))}) : std::nullopt;
  };
}

}  // namespace weft::detail
