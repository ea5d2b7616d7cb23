#pragma once

#include "weft/nn/init.hpp"

namespace weft::nn {

struct AttentionOptions {
  /// Broadcasts to [..., heads, queries, keys]. Bools are true where a query may attend, and numbers are added to the
  /// scores.
  Tensor attn_mask{};
  double dropout_p = 0;
  /// Lets query i attend only to the keys up to i. It may be given with a mask.
  bool is_causal = false;
  /// Multiplies the scores. 1 / sqrt(features), unless given.
  std::optional<double> scale{};
  /// A random key, which dropout needs.
  Tensor dropout_key{};
  /// For a cache that is partly filled: how many of the keys count, as one integer or one for each example. The others
  /// take no time, and may hold anything. With `is_causal`, the queries are then at the last positions that count.
  Tensor key_count{};
};

/// softmax(query key^T scale), from [..., heads, queries, features] and [..., heads, keys, features]. The key may have
/// fewer heads, each of which serves a group of the query's. A row with every key masked is zeros.
Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options = {});

/// Those weights times `value`, which is [..., heads, keys, any]. Long sequences are taken in blocks, so that the
/// memory of the result and of its gradient grows only with their lengths.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

struct MultiHeadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  /// The features of the keys and the values that come in: those of the query, unless given.
  std::optional<std::int64_t> kdim{};
  std::optional<std::int64_t> vdim{};
  /// Whether sequences are [batch, length, features], and not [length, batch, features].
  bool batch_first = false;
  bool is_causal = false;
  /// For grouped queries.
  std::optional<std::int64_t> num_kv_heads{};
  /// features / heads, and features, unless given.
  std::optional<std::int64_t> head_dim{};
  std::optional<std::int64_t> out_dim{};
  /// Gives (output, weights). The weights are [batch, queries, keys], or have the heads after the batch.
  bool need_weights = false;
  bool average_attn_weights = true;
  Initialiser init_weight{};
  /// The features of each head of the value, if they differ from `head_dim`, which the query and the key have.
  std::optional<std::int64_t> value_head_dim{};
};

/// Input: x, (query, key and value), (query, key, value), or (query, key, value, mask) with a mask as in
/// AttentionOptions. Beside those it takes PyTorch's masks by name, "attn_mask" and "key_padding_mask", whose bools are
/// true where a key is *blocked*. Output: like the query.
///
/// Parameters: `in_proj_weight`, `in_proj_bias`, `out_proj.weight` and `out_proj.bias`. If the three projections differ
/// in shape, the first is `q_proj_weight`, `k_proj_weight` and `v_proj_weight`. State: that of a Dropout, if it has
/// any.
struct MultiHeadAttention : Layer {
  MultiHeadAttention(std::int64_t features, std::int64_t heads, const MultiHeadAttentionOptions& options = {});
};
using MultiheadAttention = MultiHeadAttention;

}  // namespace weft::nn
