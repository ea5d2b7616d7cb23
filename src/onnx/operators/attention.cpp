#include "weft/nn/attention.hpp"

#include <cmath>

#include "onnx/operators/helpers.hpp"
#include "transform/control/loop.hpp"
#include "weft/ops/repeat.hpp"

namespace weft::detail::onnx {

namespace {

/// From [batch, length, heads features] to [batch, heads, length, features], and back.
Tensor heads_apart(const Tensor& x, std::int64_t heads) {
  return moveaxis(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 2, 1);
}
Tensor heads_together(const Tensor& x) {
  return reshape(moveaxis(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

/// The node's mask, with its windows and the padding of its cache. Undefined if it has none of those.
Tensor attention_mask(const Call& c, const Tensor& query, std::int64_t keys, bool is_causal) {
  Tensor mask = c.optional(3);
  if (mask.defined() && mask.rank() > 0 && mask.size(-1) < keys)
    mask = pad(mask, {{0, keys - mask.size(-1)}}, {.value = is_floating(mask.dtype()) ? -kInfinity : 0});
  const auto allow_only = [&](const Tensor& allowed) {
    mask = !mask.defined()                  ? allowed
           : mask.dtype() == DType::boolean ? mask && allowed
                                            : where(allowed, mask, -kInfinity);
  };
  const Tensor key = iota({keys}, DType::i64, query);
  const Tensor first = c.has(6) ? along(c[6], 0, 4) - query.size(2) : scalar(c.has(4) ? c[4].size(2) : 0);
  const Tensor age = positions_on(query, 2) + first - key;
  if (is_causal) allow_only(age >= 0);
  if (c.integer("left_window_size", -1) >= 0) allow_only(age <= c.integer("left_window_size"));
  if (c.integer("right_window_size", -1) >= 0) allow_only(-age <= c.integer("right_window_size"));
  if (c.has(6)) allow_only(key < along(c[6], 0, 4));
  return mask;
}

Values attended(const Call& c) {
  const int rank = c.ranked(0, 3, 4).rank();
  const auto operand = [&](std::size_t input, const char* heads) {
    const Tensor x = rank == 3 ? heads_apart(c.ranked(input, 3), c.count(heads)) : c.ranked(input, 4);
    return input > 0 && c.has(input + 3) ? concat({c[input + 3], x}, 2) : x;
  };
  const Tensor query = operand(0, "q_num_heads"), key = operand(1, "kv_num_heads"), value = operand(2, "kv_num_heads");
  const auto packed = [&](const Tensor& y) { return rank == 3 ? heads_together(y) : y; };
  const double scale = c.real("scale", 1 / std::sqrt(static_cast<double>(query.size(3)))), cap = c.real("softcap", 0);
  if (cap <= 0 && !c.wants(3)) {
    const bool is_plainly_causal = c.flag("is_causal") && !c.has(4);
    const Tensor mask = attention_mask(c, query, key.size(2), c.flag("is_causal") && !is_plainly_causal);
    return {packed(nn::scaled_dot_product_attention(query, key, value,
                                                    {mask, 0, is_plainly_causal, scale, {}, c.optional(6)})),
            key, value};
  }

  const auto for_each_head = [&](const Tensor& x) {
    return repeat(widened(x), query.size(1) / std::max<std::int64_t>(x.size(1), 1), 1);
  };
  Leaves stages{matmul(widened(query), transpose(for_each_head(key))) * scale};
  stages.push_back(cap > 0 ? tanh(stages[0] / cap) * cap : stages[0]);
  const Tensor mask = attention_mask(c, query, key.size(2), c.flag("is_causal"));
  stages.push_back(!mask.defined()                  ? stages[1]
                   : mask.dtype() == DType::boolean ? where(mask, stages[1], -kInfinity)
                                                    : stages[1] + mask);
  stages.push_back(softmax(stages[2]));
  return {packed(matmul(stages[3], for_each_head(value)).to(query.dtype())), key, value,
          stages[checked_axis(c.integer("qk_matmul_output_mode", 0), 4)].to(query.dtype())};
}

Tensor rotated_features(const Call& c) {
  const Tensor given = c.ranked(0, 3, 4);
  const Tensor x = given.rank() == 3 ? heads_apart(given, c.count("num_heads")) : given;
  const std::int64_t turned = c.integer("rotary_embedding_dim", 0) > 0 ? c.count("rotary_embedding_dim") : x.size(3);
  const auto table = [&](std::size_t input) {
    return slice(expand_dims(c.has(3) ? take(c.ranked(input, 2), c.ranked(3, 2)) : c.ranked(input, 3), 1), 3, 0,
                 turned / 2);
  };
  const bool is_interleaved = c.flag("interleaved");
  const Tensor a = is_interleaved ? slice(x, 3, 0, turned, 2) : slice(x, 3, 0, turned / 2);
  const Tensor b = is_interleaved ? slice(x, 3, 1, turned, 2) : slice(x, 3, turned / 2, turned);
  const Tensor pairs = stack({table(1) * a - table(2) * b, table(2) * a + table(1) * b}, is_interleaved ? 4 : 3);
  const Tensor y = concat({reshape(pairs, with_size(x.shape(), 3, turned)), slice(x, 3, turned, x.size(3))}, 3);
  return given.rank() == 3 ? heads_together(y) : y;
}

/// Its state is a matrix [keys' features, values' features] for each head.
Values linearly_attended(const Call& c) {
  const std::int64_t key_heads = c.count("kv_num_heads");
  const std::int64_t heads = c.integer("v_num_heads", 0) != 0 ? c.count("v_num_heads") : key_heads;
  // As [length, batch, heads, 1, features], with at least the state's heads.
  const auto by_step = [&](std::size_t input, std::int64_t own) {
    const Tensor x = moveaxis(heads_apart(widened(c.ranked(input, 3)), std::max<std::int64_t>(own, 1)), 2, 0);
    return expand_dims(own < heads ? repeat(x, heads / std::max<std::int64_t>(own, 1), 2) : x, 3);
  };
  const Tensor query = by_step(0, c.count("q_num_heads")), key = by_step(1, key_heads), value = by_step(2, heads);
  const std::string rule = c.text("update_rule", "gated_delta");
  const bool is_gated = rule.starts_with("gated"), is_delta = rule.ends_with("delta");
  const Leaves scanned{query, key, value, is_gated ? exp(by_step(4, heads)) : key,
                       is_delta ? by_step(5, c[5].size(-1)) : key};
  const Shape shape{key.size(1), heads, key.size(4), value.size(4)};
  const double scale = c.real("scale", 0) != 0 ? c.real("scale", 0) : 1 / std::sqrt(static_cast<double>(shape[2]));
  const Tensor start = c.has(3) ? widened(c[3]) : zeros(shape, query.dtype());

  const Leaves results =
      run_loop(loop_kind("LinearAttention", key.size(0)), {{start}, scanned}, [&](const LoopLeaves& in) {
        const Tensor &q = in.scanned[0], &k = in.scanned[1], &v = in.scanned[2];
        Tensor state = is_gated ? in.carries[0] * transpose(in.scanned[3]) : in.carries[0];
        state += transpose(k) * (is_delta ? in.scanned[4] * (v - matmul(k, state)) : v);
        const Tensor y = matmul(reshape(q, {shape[0], heads, q.size(1) / heads, shape[2]}), state) * scale;
        return join(Leaves{state, reshape(y, {shape[0], q.size(1) * shape[3]})}, Leaves(c.wants(2) ? 1 : 0, state));
      });
  const DType kept = c[c.has(3) ? 3 : 0].dtype();
  return {moveaxis(results[1], 0, 1).to(c[0].dtype()), results[0].to(kept), moveaxis(results.back(), 0, 1).to(kept)};
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", attended,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision",
       "3"},
      {"LinearAttention", linearly_attended,
       "chunk_size kv_num_heads q_num_heads scale update_rule=linear|gated|delta|gated_delta v_num_heads"},
      {"RotaryEmbedding", rotated_features, "interleaved num_heads rotary_embedding_dim", "12"},
  };
}

}  // namespace weft::detail::onnx
