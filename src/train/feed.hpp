#pragma once

// The batches that `fit` trains or validates on, whether they are rows of a tree or come from a Source.

#include "weft/data/batches.hpp"
#include "weft/train/fit.hpp"

namespace weft::detail {

class Feed {
 public:
  struct Batch {
    /// This rank's share.
    Tree own;
    /// Of all ranks together.
    std::int64_t rows;
  };
  using Pass = std::function<std::optional<Batch>()>;

  /// At most one of `rows` and `source` has anything.
  Feed(Tree rows, data::Source source, const FitOptions& options, bool drops_last)
      : rows_(std::move(rows)), source_(std::move(source)), options_(options), drops_last_(drops_last) {}

  bool empty() const { return rows_.empty() && source_.empty(); }
  /// The number of batches, if that is known.
  std::optional<std::int64_t> count() const;
  /// Its rows, or else its batches, or 0 if neither is known.
  std::int64_t length() const;
  /// Of all its values. Of a Source only the length is known beforehand.
  std::int64_t checksum() const;

  /// Without its `first` batches.
  Pass start(const Tensor& shuffle, std::int64_t first, data::Shard shard, Device device) const;

 private:
  Tree rows_;
  data::Source source_;
  const FitOptions& options_;
  bool drops_last_;
};

}  // namespace weft::detail
