#pragma once

// The steps that every way of computing attention has. A *wide* result is in float32 for a half type.

#include "weft/nn/attention.hpp"

namespace weft::detail::attention {

/// `mask` may be undefined.
Tensor wide_scores(const Tensor& query, const Tensor& key, const nn::AttentionOptions& options,
                   const Tensor& mask = {});
Tensor masked(const Tensor& scores, const Tensor& mask);
/// It has the rank of the scores.
Tensor checked_key_count(const nn::AttentionOptions& options, const Tensor& scores);
/// `first_query` is the position of the first query, for a causal mask. Undefined is 0.
Tensor wide_weights(const Tensor& query, const Tensor& key, const nn::AttentionOptions& options,
                    const Tensor& first_query = {});
/// A value whose weight is 0 adds nothing, whatever it holds.
Tensor weighted(const Tensor& weights, const Tensor& value);

/// The wide result, for all of these queries together.
Tensor at_once(const Tensor& query, const Tensor& key, const Tensor& value, const nn::AttentionOptions& options,
               const Tensor& first_query = {});

/// Whether the scores are too many to hold at once.
bool suits_blocks(const Tensor& query, const Tensor& key);
/// The wide result, in memory that grows only with the lengths, and not with their product.
Tensor in_blocks(const Tensor& query, const Tensor& key, const Tensor& value, const nn::AttentionOptions& options);

}  // namespace weft::detail::attention
