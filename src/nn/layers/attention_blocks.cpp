// A loop takes a block of queries at a time, and a derivative computes that block's weights again. All of it is in
// ordinary ops, so it has derivatives of every order.

#include "nn/layers/attention_steps.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/random.hpp"
#include "weft/transform/control.hpp"
#include "weft/transform/custom.hpp"

namespace weft::detail::attention {

namespace {

/// A CPU's block stays in its cache. A GPU's must fill the device.
constexpr std::int64_t kQueriesOnCpu = 48, kLeastScoresOnCpu = 1 << 17, kScoresOnGpu = 1 << 26;
/// Under a causal mask the queries are cut into this many runs of blocks, each of which skips the keys beyond its end.
constexpr std::int64_t kCausalRuns = 8;

std::int64_t queries_per_block(const Tensor& query, const Tensor& key) {
  return query.device().is_cpu()
             ? kQueriesOnCpu
             : std::max(kQueriesOnCpu, kScoresOnGpu / (query.size() / query.size(-1) / query.size(-2) * key.size(-2)));
}

/// `f` on each slice along the first axis, with the slice's number. An operand with one slice gives it to all.
Tensor for_each_slice(std::int64_t count, const Leaves& operands,
                      const std::function<Tensor(const Leaves&, const Tensor&)>& f) {
  Flags moves;
  for (const Tensor& x : operands) moves.push_back(x.size(0) > 1);
  const auto step = [&](std::tuple<> nothing, Leaves slices) {
    const Tensor number = take_front(slices, 1)[0];
    Leaves all = unpick(slices, moves);
    for (std::size_t index = 0; index < all.size(); ++index)
      all[index] = moves[index] ? all[index] : operands[index][0];
    return std::pair{nothing, f(all, number)};
  };
  const Tensor numbers = iota({count}, DType::i32, operands[0]);
  if (count == 1) return expand_dims(step({}, {zeros({}, DType::i32)}).second, 0);
  return scan(step, std::tuple<>(), join(Leaves{numbers}, pick(operands, moves))).second;
}

nn::AttentionOptions for_part(nn::AttentionOptions options, const Tensor& number) {
  if (options.dropout_key.defined()) options.dropout_key = random::fold_in(options.dropout_key, number);
  return options;
}

/// The operands are the query, the key, the value and any mask.
Tensor by_queries(const Leaves& in, const nn::AttentionOptions& options) {
  const std::int64_t queries = in[0].size(-2), block = queries_per_block(in[0], in[1]), whole = queries / block * block;
  const bool has_count = options.key_count.defined(), skips_keys = options.is_causal && !has_count;
  const std::int64_t run = skips_keys ? ceil_div(whole / block, kCausalRuns) * block : whole;
  Leaves parts;
  for (std::int64_t first = 0, end = 0; first < queries; first = end) {
    end = first < whole ? std::min(first + run, whole) : queries;
    const std::int64_t count = ceil_div(end - first, block),
                       keys = skips_keys ? std::min(end, in[1].size(-2)) : in[1].size(-2);
    const auto in_blocks_of = [&](const Tensor& x) {
      if (x.size(-2) == 1) return expand_dims(x, 0);
      return moveaxis(
          reshape(slice(x, -2, first, end), splice(x.shape(), x.rank() - 2, 1, {count, (end - first) / count})), -3, 0);
    };
    Leaves rows{in_blocks_of(in[0])};
    if (in.size() > 3) rows.push_back(in_blocks_of(slice(in[3], -1, 0, keys)));
    const auto attend =
        checkpoint([&](const Leaves& own, const Tensor& key, const Tensor& value, const Tensor& position) {
          nn::AttentionOptions part = for_part(options, position);
          part.attn_mask = own.size() > 1 ? own[1] : Tensor();
          if (!has_count) return at_once(own[0], key, value, part, position);
          // Causal queries are at the last positions that count, so fewer keys count for an earlier block.
          if (options.is_causal)
            part.key_count = maximum(options.key_count + position + (own[0].size(-2) - queries), 0);
          return at_once(own[0], key, value, part);
        });
    const Tensor key = slice(in[1], -2, 0, keys), value = slice(in[2], -2, 0, keys);
    const Tensor y = moveaxis(for_each_slice(count, rows,
                                             [&](const Leaves& own, const Tensor& number) {
                                               return attend(own, key, value, number * block + first);
                                             }),
                              0, -3);
    parts.push_back(reshape(y, splice(y.shape(), y.rank() - 3, 2, {end - first})));
  }
  return concat(parts, -2);
}

/// On a CPU the examples and the heads take turns too, unless heads share their keys in groups, or each example
/// has its own count of keys.
Tensor by_heads(const Leaves& in, const nn::AttentionOptions& options) {
  std::int64_t count = 1;
  for (const Tensor& x : in) count = std::max(count, x.size(0));
  const auto has_slices = [&](const Tensor& x) { return x.size(0) == 1 || x.size(0) == count; };
  const bool has_counts = options.key_count.defined() && options.key_count.size() > 1;
  if (in[0].rank() == 2 || has_counts || !in[0].device().is_cpu() || !std::ranges::all_of(in, has_slices))
    return by_queries(in, options);
  return for_each_slice(
      count, in, [&](const Leaves& own, const Tensor& number) { return by_heads(own, for_part(options, number)); });
}

}  // namespace

bool suits_blocks(const Tensor& query, const Tensor& key) {
  return query.rank() >= 2 && key.rank() >= 2 && query.size() > 0 && key.size() > 0 &&
         query.size(-2) * key.size(-2) >= kLeastScoresOnCpu && query.size(-2) >= 2 * queries_per_block(query, key);
}

Tensor in_blocks(const Tensor& query, const Tensor& key, const Tensor& value, const nn::AttentionOptions& options) {
  const Tensor& mask = options.attn_mask;
  const Tensor scores = wide_scores(placeholder(query.spec()), placeholder(key.spec()), options,
                                    mask.defined() ? placeholder(mask.spec()) : mask);
  const Tensor like = weighted(scores, placeholder(value.spec()));
  nn::AttentionOptions checked = options;
  if (options.key_count.defined()) checked.key_count = flattened(checked_key_count(options, scores));
  Leaves operands{query, key, value};
  if (mask.defined()) operands.push_back(mask);
  for (Tensor& x : operands) {
    while (x.rank() < like.rank()) x = expand_dims(x, 0);
  }
  return like.size() == 0 ? zeros(like.shape(), like.dtype()) : by_heads(operands, checked);
}

}  // namespace weft::detail::attention
