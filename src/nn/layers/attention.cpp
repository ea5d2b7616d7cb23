#include "weft/nn/attention.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "nn/layers/attention_steps.hpp"
#include "ops/axes.hpp"
#include "transform/control/loop.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::attention {

using nn::AttentionOptions;

namespace {

constexpr double kBlocked = -std::numeric_limits<double>::infinity();

/// The product of each head of `a` with the head of `b` that serves its group. A group's rows are taken together, so
/// that `b` is neither copied nor read twice.
Tensor product_by_groups(const Tensor& a, const Tensor& b, detail::Guard guard) {
  const DType dtype = result_type(detail::as_floating(a).dtype(), b.dtype());
  const auto multiply = [&](const Tensor& x) {
    return guarded_matmul(detail::promoted(x, dtype), detail::promoted(b, dtype), guard);
  };
  if (b.rank() < 3 || a.rank() < 3 || b.size(-3) == 0 || b.size(-3) >= a.size(-3)) return multiply(a);
  if (a.size(-3) % b.size(-3) != 0)
    fail("attention: the query has {} heads, which the {} of the key or the value do not divide.", a.size(-3),
         b.size(-3));
  const Tensor y = multiply(
      reshape(a, detail::splice(a.shape(), a.rank() - 3, 2, {b.size(-3), a.size(-3) / b.size(-3) * a.size(-2)})));
  return reshape(y, detail::splice(y.shape(), y.rank() - 3, 2, {a.size(-3), a.size(-2)}));
}

double score_scale(const Tensor& query, const AttentionOptions& options) {
  return options.scale.value_or(1 / std::sqrt(std::max(static_cast<double>(query.size(-1)), 1.0)));
}

/// Blocks the keys at `positions` that lie beyond `count`, if that is defined, or beyond their query.
Tensor masked_by_position(Tensor scores, const Tensor& positions, const Tensor& count, bool is_causal) {
  if (count.defined()) scores = masked(scores, positions < count);
  if (!is_causal) return scores;
  const Tensor own = detail::iota({scores.size(-2), 1}, positions.dtype(), scores);
  return masked(scores, (count.defined() ? own + (count - scores.size(-2)) : own) >= positions);
}

/// This changes no value. It keeps the cotangent of a masked weight, which holds its value, from the other scores.
Tensor keeping_masks_apart(const Tensor& weights) { return detail::refined(where(weights != 0, weights, 0), weights); }

/// The dtype that attention gives for these operands.
DType attention_dtype(std::initializer_list<Tensor> operands) {
  DType dtype = DType::boolean;
  for (const Tensor& operand : operands) dtype = result_type(dtype, operand.dtype());
  return is_inexact(dtype) ? dtype : default_dtype();
}

/// The sum of the values of some keys, each times exp(score - largest), and the sum of those factors.
struct RunningSoftmax {
  Tensor largest, total, values;
  WEFT_FIELDS(largest, total, values)

  RunningSoftmax with(const Tensor& scores, const Tensor& value) const {
    const Tensor next = maximum(largest, detail::without_gradient(max(scores, -1, {.keepdims = true})));
    const Tensor shift = where(next == kBlocked, 0, next);
    const Tensor kept = exp(largest - shift), terms = exp(scores - shift);
    return {next, total * kept + sum(terms, -1, {.keepdims = true}),
            mul_or_zero(values, kept) + weighted(keeping_masks_apart(terms), value)};
  }
};

/// Reads the keys and the values a block at a time, and stops after the last that counts.
Tensor attention_to_prefix(const Tensor& query, const Tensor& key, const Tensor& value,
                           const AttentionOptions& options) {
  constexpr std::int64_t kBlock = 64;
  const Tensor all_scores = wide_scores(placeholder(query.spec()), placeholder(key.spec()), options);
  const Tensor like = weighted(all_scores, placeholder(value.spec()));
  const std::int64_t blocks = key.size(-2) / kBlock, end = blocks * kBlock;
  const Tensor count = checked_key_count(options, all_scores);
  // Each of these has a row for each key.
  detail::Leaves by_key{key, value};
  if (options.attn_mask.defined()) {
    masked(all_scores, placeholder(options.attn_mask.spec()));
    by_key.push_back(transpose(
        broadcast_to(options.attn_mask, weft::broadcast_shapes({options.attn_mask.shape(), {1, key.size(-2)}}))));
  }
  // A block is the position of its first key, and then its rows of those.
  const auto step = [&](const RunningSoftmax& before, const detail::Leaves& block) {
    const Tensor scores = wide_scores(query, block[1], options, block.size() > 3 ? transpose(block[3]) : Tensor());
    const Tensor positions = block[0] + detail::iota({scores.size(-1)}, DType::i64, scores);
    return before.with(masked_by_position(scores, positions, count, options.is_causal), block[2]);
  };

  const Shape rows = detail::with_size(all_scores.shape(), -1, 1);
  const RunningSoftmax none{full(rows, kBlocked, all_scores.dtype()), zeros(rows, all_scores.dtype()),
                            zeros(like.shape(), like.dtype())};
  const Tensor steps = minimum(floor_divide(max(count) + (kBlock - 1), kBlock), blocks);
  const Tensor numbers = detail::iota({blocks}, DType::i64, key);
  detail::Leaves whole_blocks{numbers * kBlock}, rest{scalar(end)};
  for (const Tensor& x : by_key) {
    const Shape apart = detail::splice(x.shape(), x.rank() - 2, 1, {blocks, kBlock});
    const Tensor in_blocks = reshape(slice(x, -2, 0, end), apart);
    // The loop writes no cotangent for the blocks that it does not reach.
    const Tensor is_reached = reshape(numbers < steps, {blocks, 1, 1});
    whole_blocks.push_back(moveaxis(
        is_inexact(x.dtype()) ? detail::refined(where(is_reached, in_blocks, 0), in_blocks) : in_blocks, -3, 0));
    rest.push_back(slice(x, -2, end, key.size(-2)));
  }
  RunningSoftmax all = detail::unflatten(
      none, run_loop(detail::loop_kind("attention", blocks, detail::Limit::count),
                     {detail::flatten(none), whole_blocks, {}, {steps}}, [&](const detail::LoopLeaves& in) {
                       return detail::flatten(step(detail::unflatten(none, in.carries), in.scanned));
                     }));
  if (end < key.size(-2)) all = step(all, rest);
  return all.values / where(all.total == 0, 1, all.total);
}

}  // namespace

Tensor checked_key_count(const AttentionOptions& options, const Tensor& scores) {
  const Tensor& count = options.key_count;
  if (!is_integer(count.dtype()) ||
      (count.size() != 1 && (count.rank() != 1 || scores.rank() < 3 || count.size() != scores.size(0))))
    fail("attention: key_count must be one integer, or one for each example, but is {}.", count.spec());
  const Shape shape = detail::with_size(detail::reduced_shape(scores.shape(), ~detail::AxisMask{0}), 0, count.size());
  return detail::require_in_range(reshape(count, shape).to(DType::i64), 0, scores.size(-1) + 1,
                                  "attention: key_count is {0}, but must be from 0 to below {1}.");
}

Tensor masked(const Tensor& scores, const Tensor& mask) {
  if (mask.dtype() != DType::boolean && !is_floating(mask.dtype())) {
    fail("attention: a mask must be bool or floating, but is {}.", mask.spec());
  }
  if (detail::broadcast_shapes("attention: the mask and the scores", mask.shape(), scores.shape()) != scores.shape()) {
    fail("attention: the mask has shape {}, which does not broadcast to the scores' {}.", mask.shape(), scores.shape());
  }
  if (mask.dtype() == DType::boolean) return where(mask, scores, kBlocked);
  return where(mask == kBlocked, kBlocked, scores + detail::promoted(mask, scores.dtype()));
}

Tensor wide_scores(const Tensor& query, const Tensor& key, const nn::AttentionOptions& options, const Tensor& mask) {
  if (query.rank() < 2 || key.rank() < 2 || query.size(-1) != key.size(-1)) {
    fail(
        "attention: the query has shape {} and the key {}, but they must be [..., queries, features] and [..., keys, "
        "features].",
        query.shape(), key.shape());
  }
  const Tensor scores =
      product_by_groups(detail::widened(query), transpose(detail::widened(key)), detail::Guard::none) *
      score_scale(query, options);
  return mask.defined() ? masked(scores, mask) : scores;
}

Tensor wide_weights(const Tensor& query, const Tensor& key, const nn::AttentionOptions& options,
                    const Tensor& first_query) {
  const Tensor scores = wide_scores(query, key, options, options.attn_mask);
  const Tensor count = options.key_count.defined() ? checked_key_count(options, scores) : Tensor();
  const Tensor positions = iota({scores.size(-1)}, DType::i32, scores);
  Tensor weights = softmax(masked_by_position(scores, first_query.defined() ? positions - first_query : positions,
                                              count, options.is_causal));
  if (options.attn_mask.defined() || options.is_causal || count.defined()) weights = keeping_masks_apart(weights);
  if (options.dropout_p == 0) return weights;
  if (!options.dropout_key.defined()) fail("attention: dropout_p is {}, so it needs a dropout_key.", options.dropout_p);
  return nn::dropout(options.dropout_key, weights, options.dropout_p);
}

Tensor weighted(const Tensor& weights, const Tensor& value) {
  if (value.rank() < 2 || value.size(-2) != weights.size(-1)) {
    fail("attention: there are {} keys, but the value has shape {}.", weights.size(-1), value.shape());
  }
  return product_by_groups(weights, value, detail::Guard::first);
}

Tensor at_once(const Tensor& query, const Tensor& key, const Tensor& value, const nn::AttentionOptions& options,
               const Tensor& first_query) {
  if (options.key_count.defined() && options.dropout_p == 0) return attention_to_prefix(query, key, value, options);
  return weighted(wide_weights(query, key, options, first_query), value);
}

}  // namespace weft::detail::attention

namespace weft::nn {

Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options) {
  using namespace detail::attention;
  return wide_weights(query, key, options).to(attention_dtype({query, key}));
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  using namespace detail::attention;
  const DType dtype = attention_dtype({query, key, value});
  Tensor result =
      (suits_blocks(query, key) ? in_blocks(query, key, value, options) : at_once(query, key, value, options))
          .to(dtype);
  if (options.dropout_p != 0 || options.key_count.defined()) return result;
  std::vector inputs{query, key, value};
  if (options.attn_mask.defined()) inputs.push_back(options.attn_mask);
  const char* name = options.is_causal ? "causal_attention" : "attention";
  return detail::as_composite({.name = name, .parameter = score_scale(query, options)}, result, std::move(inputs));
}

}  // namespace weft::nn
