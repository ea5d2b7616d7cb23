#include "weft/nn/attention.hpp"

#include <cmath>

#include "nn/layers/attention_steps.hpp"
#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "weft/nn/dense.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::fail;
using detail::LayerCall;

namespace {

/// One mask that does what both do. Either may be undefined.
Tensor both(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  if (a.dtype() == DType::boolean) return b.dtype() == DType::boolean ? a && b : where(a, b, -INFINITY);
  return b.dtype() == DType::boolean ? both(b, a) : a + b;
}

class Heads {
 public:
  Heads(std::int64_t features, std::int64_t heads, const MultiHeadAttentionOptions& options)
      : options_(options),
        heads_(heads),
        features_{features, options.kdim.value_or(features), options.vdim.value_or(features)} {
    constexpr std::string_view kName = "MultiHeadAttention";
    const std::int64_t kv_heads = options.num_kv_heads.value_or(heads);
    detail::require_probability(kName, "dropout", options.dropout);
    detail::require_at_least(kName, "the number of heads", std::min(heads, kv_heads), 1);
    if (heads % kv_heads != 0) fail("{}: num_kv_heads is {}, which does not divide {} heads.", kName, kv_heads, heads);
    if (!options.head_dim && features % heads != 0)
      fail("{}: {} heads do not divide {} features.", kName, heads, features);
    head_dim_ = options.head_dim.value_or(features / heads);
    value_dim_ = options.value_head_dim.value_or(head_dim_);
    detail::require_at_least(kName, "a size", std::min({std::ranges::min(features_), head_dim_, value_dim_, out()}), 1);
    starts_ = {0, heads * head_dim_, (heads + kv_heads) * head_dim_,
               (heads + kv_heads) * head_dim_ + kv_heads * value_dim_};
    is_packed_ = kv_heads == heads && value_dim_ == head_dim_ && features_[1] == features && features_[2] == features;
  }

  Blueprint blueprint() const {
    Blueprint layer{fmt::format("MultiHeadAttention {}, {} heads", features_[0], heads_), {.bias = options_.bias}};
    const Initialiser inward = detail::or_else(options_.init_weight, init::glorot_uniform);
    if (is_packed_) layer.parameters.push_back({"in_proj_weight", {starts_[3], features_[0]}, inward});
    for (std::size_t role = 0; role < 3 && !is_packed_; ++role) {
      layer.parameters.push_back({kWeights[role], {starts_[role + 1] - starts_[role], features_[role]}, inward});
    }
    if (options_.bias) layer.parameters.push_back({"in_proj_bias", {starts_[3]}, init::zeros});
    layer.parameters.push_back(
        {"out_proj.weight",
         {out(), heads_ * value_dim_},
         detail::or_else(options_.init_weight, detail::within_inverse_root(heads_ * value_dim_))});
    if (options_.bias) layer.parameters.push_back({"out_proj.bias", {out()}, init::zeros});
    if (options_.dropout > 0) layer.add_mode(true);
    layer.body = *this;
    return layer;
  }

  Tree operator()(LayerCall& call, const Tree& x) const {
    const std::vector<Tree> inputs =
        detail::inputs_of(x, {"query", "key", "value", "mask", "attn_mask", "key_padding_mask"});
    const auto [query, key, value] = projected(call, inputs);
    AttentionOptions attention{.attn_mask = mask_for(inputs, query, key), .is_causal = options_.is_causal};
    if (options_.dropout > 0 && call.is_training()) {
      attention.dropout_p = options_.dropout;
      attention.dropout_key = call.next_key();
    }
    const Tensor weights = options_.need_weights ? detail::attention::wide_weights(query, key, attention) : Tensor();
    const Tensor heads = options_.need_weights ? detail::attention::weighted(weights, value)
                                               : scaled_dot_product_attention(query, key, value, attention);
    const Tensor mixed = moveaxis(heads.to(value.dtype()), -2, options_.batch_first ? -3 : 0);
    const Tensor output =
        linear(reshape(mixed, detail::splice(mixed.shape(), mixed.rank() - 2, 2, {heads_ * value_dim_})),
               call.parameter("out_proj.weight"), call.parameter("out_proj.bias"));
    if (!options_.need_weights) return output;
    return pack({output, (options_.average_attn_weights ? mean(weights, -3) : weights).to(query.dtype())});
  }

 private:
  static constexpr std::array kRoles{"the query", "the key", "the value"};
  static constexpr std::array kWeights{"q_proj_weight", "k_proj_weight", "v_proj_weight"};

  std::int64_t out() const { return options_.out_dim.value_or(features_[0]); }

  /// The query, the key and the value, as [..., heads, length, head_dim].
  std::array<Tensor, 3> projected(const LayerCall& call, const std::vector<Tree>& inputs) const {
    const Tensor bias = call.parameter("in_proj_bias");
    const bool is_one_product = is_packed_ && inputs[1].empty() && inputs[2].empty();
    std::array<Tensor, 3> parts;
    Tensor x;
    Tensor all;
    for (std::size_t role = 0; role < 3; ++role) {
      if (!inputs[role].empty()) x = detail::one_tensor(inputs[role], kRoles[role]);
      if (x.rank() < 2) fail("{} has shape {}, but needs a length and features.", kRoles[role], x.shape());
      detail::require_last_axes(x, {features_[role]}, kRoles[role]);
      const auto own = [&](const Tensor& whole, int axis) {
        return slice(whole, axis, starts_[role], starts_[role + 1]);
      };
      if (is_one_product && role == 0) all = linear(x, call.parameter("in_proj_weight"), bias);
      const Tensor y =
          is_one_product
              ? own(all, -1)
              : linear(x, is_packed_ ? own(call.parameter("in_proj_weight"), 0) : call.parameter(kWeights[role]),
                       bias.defined() ? own(bias, 0) : bias);
      const std::int64_t width = role == 2 ? value_dim_ : head_dim_;
      const Shape split = detail::splice(y.shape(), y.rank() - 1, 1, {y.size(-1) / width, width});
      parts[role] = moveaxis(reshape(y, split), options_.batch_first ? -3 : 0, -2);
      if (detail::leading_sizes(parts[role].shape(), 3) != detail::leading_sizes(parts[0].shape(), 3)) {
        fail(
            "{} has shape {}, and so another batch than the query. Sequences are {}.", kRoles[role], x.shape(),
            options_.batch_first ? "[batch, length, features]" : "[length, batch, features] unless batch_first is set");
      }
    }
    return parts;
  }

  Tensor mask_for(const std::vector<Tree>& inputs, const Tensor& query, const Tensor& key) const {
    const Shape batch = detail::leading_sizes(query.shape(), 3);
    const auto as_allowed = [](const Tensor& mask) {
      return mask.defined() && mask.dtype() == DType::boolean ? !mask : mask;
    };
    Tensor pairs = as_allowed(detail::tensor_if_given(inputs[4], "attn_mask"));
    if (pairs.defined() && pairs.rank() == 3) {
      if (pairs.size(0) != batch.elements() * heads_) {
        fail("attn_mask has shape {}, but the first of three axes must be the batch times the heads, {}.",
             pairs.shape(), batch.elements() * heads_);
      }
      pairs = reshape(pairs, detail::splice(pairs.shape(), 0, 1, detail::joined(batch, {heads_})));
    }
    Tensor keys = as_allowed(detail::tensor_if_given(inputs[5], "key_padding_mask"));
    if (keys.defined()) {
      const Shape expected = detail::joined(batch, {key.size(-2)});
      if (keys.shape() != expected) fail("key_padding_mask has shape {}, but must be {}.", keys.shape(), expected);
      keys = expand_dims(keys, {-3, -2});
    }
    const Tensor allowed = detail::tensor_if_given(inputs[3], "the mask");
    if (allowed.defined() && allowed.rank() == 3 && allowed.size(0) != 1 && !batch.empty()) {
      fail(
          "the mask has shape {}, whose first axis could be the batch or the heads. Give it both, with 1 for the "
          "other.",
          allowed.shape());
    }
    return both(allowed, both(pairs, keys));
  }

  MultiHeadAttentionOptions options_;
  std::int64_t heads_;
  std::array<std::int64_t, 3> features_;
  std::int64_t head_dim_;
  std::int64_t value_dim_;
  /// Where the rows of each projection start when all three are joined, and where they end.
  std::array<std::int64_t, 4> starts_{};
  bool is_packed_;
};

}  // namespace

MultiHeadAttention::MultiHeadAttention(std::int64_t features, std::int64_t heads,
                                       const MultiHeadAttentionOptions& options)
    : Layer(Heads(features, heads, options).blueprint()) {}

}  // namespace weft::nn
