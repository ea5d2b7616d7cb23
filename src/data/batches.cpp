#include "weft/data/batches.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "data/permutation.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {
namespace {

/// The length of the first axis, which every tensor must share.
std::int64_t count_rows(const NamedLeaves& dataset) {
  const auto name = [&](std::size_t i) {
    return dataset.paths[i].empty() ? std::string("the dataset") : fmt::format("'{}'", dataset.paths[i]);
  };
  const Leaves& leaves = dataset.leaves;
  if (leaves.empty()) fail("data::batches: the dataset holds no tensor. If it is a struct, give it WEFT_FIELDS.");
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!leaves[i].defined()) fail("data::batches: {} is undefined.", name(i));
    if (leaves[i].rank() == 0) fail("data::batches: {} has shape [], so it has no rows.", name(i));
    if (leaves[i].size(0) != leaves[0].size(0)) {
      fail("data::batches: the first axes must be equal, but {} has shape {} and {} has shape {}.", name(0),
           leaves[0].shape(), name(i), leaves[i].shape());
    }
  }
  return leaves[0].size(0);
}

}  // namespace

Batcher::Batcher(const NamedLeaves& dataset, std::int64_t batch_size, const data::BatchOptions& options)
    : leaves_(dataset.leaves), batch_size_(batch_size), shard_(options.shard) {
  if (batch_size < 1) fail("data::batches: the batch size must be at least 1, but it is {}.", batch_size);
  if (shard_.index < 0 || shard_.index >= shard_.count)
    fail("data::batches: there is no shard {} among {}.", shard_.index, shard_.count);
  const std::int64_t rows = count_rows(dataset);
  count_ = rows / batch_size + (rows % batch_size != 0 && !options.drop_last ? 1 : 0);
  if (options.shuffle.defined()) {
    const Tensor order = permutation(options.shuffle, rows);
    for (const Tensor& leaf : leaves_) orders_.push_back(order.to(leaf.device()));
  }
}

Leaves Batcher::batch(std::int64_t index) const {
  if (index < 0 || index >= count_) fail("data::batches: there is no batch {} among {}.", index, count_);
  const std::int64_t first = index * batch_size_;
  const std::int64_t rows = std::min(batch_size_, leaves_[0].size(0) - first);
  const auto start_of = [&](std::int64_t share) {
    return first + share * (rows / shard_.count) + std::min(share, rows % shard_.count);
  };
  const auto cut = [&](const Tensor& x) { return slice(x, 0, start_of(shard_.index), start_of(shard_.index + 1)); };
  Leaves parts;
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    parts.push_back(orders_.empty() ? cut(leaves_[i]) : take(leaves_[i], cut(orders_[i])));
  }
  return parts;
}

}  // namespace weft::detail
