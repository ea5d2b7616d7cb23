#include "support/layer_table.hpp"

#include <numbers>
#include <ostream>

#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace nn;
using Cases = std::vector<LayerCase>;

Tensor block(Children& call, const Tensor& x) { return x + call("gain") * call("norm", call("dense", x)); }

Cases linear_cases() {
  const Dense square(3, 3);
  return {
      {"dense", Dense(5, 3, tanh)},
      {"dense_no_bias", Dense(5, 1, {.bias = false})},
      {"scale", Scale({2, 3})},
      {"bilinear", Bilinear(3, 4, 2)},
      {"bilinear_of_one", Bilinear(3, 3, 2, {.bias = false})},
      {"chain", Chain{Dense(3, 4), BatchNorm(4), tanh, Dense(4, 2)}},
      {"parallel", Parallel(multiply, {square, square})},
      {"parallel_packed", Parallel({square, square})},
      {"branch_fused", BranchLayer(Bilinear(2, 4, 3), {{"a", Dense(3, 2)}, {"b", Dense(3, 4)}})},
      {"skip", SkipConnection(Dense(3, 2), concatenate())},
      {"pairwise", PairwiseFusion(multiply, {square, square})},
      {"maxout", Maxout(square, 2)},
      {"repeated", RepeatedLayer(Bilinear(3, 3, 3, tanh), {.repeats = 2, .input_injection = true})},
      {"compact", compact({{"dense", square}, {"norm", BatchNorm(3)}, {"gain", Parameter({3})}}, block)},
  };
}

Cases window_cases() {
  return {
      {"conv1d", Conv1d(2, 3, 3, {.stride = 2, .padding = 2, .dilation = 2})},
      {"conv2d", Conv(2, 3, {2, 3}, tanh, {.stride = {1, 2}, .padding = {1, 0}, .dilation = {2, 1}})},
      {"conv3d", Conv3d(2, 2, {2, 3, 2}, {.stride = {1, 2, 3}, .padding = 1, .bias = false})},
      {"conv_unbatched", Conv2d(2, 1, 1)},
      {"conv_groups", Conv2d(4, 6, 2, {.groups = 2})},
      {"conv_depthwise", Conv1d(2, 4, 3, {.groups = 2})},
      {"conv_same", Conv2d(2, 1, {2, 4}, {.padding = "same", .dilation = {3, 1}})},
      {"conv_uneven", Conv2d(2, 1, 3, {.padding = {{0, 2}, {3, 1}}})},
      {"conv_reflect", Conv2d(2, 1, 3, {.stride = 2, .padding = 2, .padding_mode = PadMode::reflect})},
      {"conv_circular", Conv1d(2, 1, 4, {.padding = "same", .padding_mode = PadMode::circular})},
      {"conv_replicate", Conv1d(2, 1, 3, {.padding = 2, .padding_mode = PadMode::replicate})},
      {"conv_flipped", Conv1d(2, 1, 3, {.flip = true})},
      {"conv_transpose1d",
       ConvTranspose1d(2, 4, 3, {.stride = 3, .padding = 2, .output_padding = 1, .groups = 2, .dilation = 2})},
      {"conv_transpose2d",
       ConvTranspose2d(2, 1, {3, 2}, {.stride = {2, 3}, .padding = {1, 0}, .output_padding = {1, 2}})},
      {"conv_transpose3d", ConvTranspose3d(2, 1, 2, {.stride = {1, 2, 1}, .bias = false})},
      {"conv_transpose_same", ConvTranspose1d(2, 1, 5, {.stride = 2, .padding = "same"})},
      {"max_pool1d", MaxPool1d(3, {.stride = 2, .padding = 1, .dilation = 2})},
      {"max_pool2d", MaxPool(2)},
      {"max_pool_ceil", MaxPool2d({2, 3}, {.stride = 2, .padding = 1, .ceil_mode = true})},
      {"max_pool3d", MaxPool3d({2, 2, 3}, {.stride = 1})},
      {"mean_pool1d", AvgPool1d(3, {.stride = 2, .padding = 1})},
      {"mean_pool2d", AvgPool2d(3, {.stride = {3, 2}, .padding = 1, .ceil_mode = true, .count_include_pad = false})},
      {"mean_pool3d", MeanPool(2, {.ceil_mode = true})},
      {"lp_pool", LPPool2d(2, {2, 3}, {.stride = 2, .ceil_mode = true})},
      {"lp_pool_odd", LPPool(3, 2)},
      {"adaptive_max_pool", AdaptiveMaxPool2d({3, 4})},
      {"adaptive_mean_pool", AdaptiveMeanPool({4, 2, 3})},
      {"adaptive_lp_pool", AdaptiveLPPool(3, 3)},
      {"global_max_pool", GlobalMaxPool()},
      {"global_mean_pool", GlobalMeanPool()},
      {"global_lp_pool", GlobalLPPool()},
  };
}

Layer sampling(GridSampleOptions options) {
  return WrappedFunction([=](const Tree& x) { return grid_sample(x.at("0"), x.at("1") * 0.6, options); });
}

Cases shape_cases() {
  return {
      {"upsample_nearest", Upsample({.scale_factor = 2})},
      {"upsample_nearest_size", Upsample({.size = {7, 3}})},
      {"upsample_linear", Upsample({.scale_factor = 1.7, .mode = Interpolation::linear})},
      {"upsample_bilinear", Upsample({.size = {5, 3}, .mode = Interpolation::bilinear, .align_corners = true})},
      {"upsample_trilinear", Upsample({.size = {3, 2, 5}, .mode = Interpolation::trilinear})},
      {"pixel_shuffle", PixelShuffle(2)},
      {"pixel_shuffle1d", PixelShuffle(3, 1)},
      {"flatten", Flatten(1, 2)},
      {"reshape", Chain{Identity(), Reshape({-1, 2})}},
      {"select_dim", SelectDim(2, -1)},
      {"reverse_sequence", ReverseSequence()},
      {"grid_sample", sampling({})},
      {"grid_sample_edge", sampling({.padding_mode = PadMode::edge, .align_corners = true})},
      {"grid_sample_nearest", sampling({.mode = Interpolation::nearest})},
      {"rotate", [](const Tensor& x) { return rotate(x, std::numbers::pi / 2); }},
      {"unfold",
       [](const Tensor& x) { return unfold(x, {2, 3}, {.dilation = {2, 1}, .padding = 1, .stride = {1, 2}}); }},
      {"fold", [](const Tensor& x) { return fold(x, {3, 4}, 2, {.padding = {1, 0}}); }},
  };
}

Cases norm_cases() {
  return {
      {"batch_norm", BatchNorm(3)},
      {"batch_norm2d", BatchNorm2d(4, tanh, {.eps = 0.1, .momentum = 0.3})},
      {"batch_norm_bare", BatchNorm(3, {.affine = false, .track_running_stats = false})},
      {"instance_norm", InstanceNorm(4)},
      {"instance_norm_tracked", InstanceNorm(3, {.affine = true, .track_running_stats = true})},
      {"group_norm", GroupNorm(2, 4)},
      {"group_norm_bare", GroupNorm(1, 4, {.eps = 0.1, .affine = false})},
      {"layer_norm", LayerNorm(5)},
      {"layer_norm_two_axes", LayerNorm({2, 3}, {.eps = 0.1, .bias = false})},
      {"rms_norm", RMSNorm(5)},
      {"rms_norm_bare", RMSNorm({2, 3}, {.eps = 0.1, .elementwise_affine = false})},
      {"weight_norm", WeightNorm(Dense(3, 2))},
      {"weight_norm_whole", WeightNorm(Dense(3, 2), {.dim = std::nullopt})},
      {"dropout", Dropout(0.3, {.dims = {0, 1}}), true},
      {"alpha_dropout", AlphaDropout(0.3), true},
      {"variational_dropout", VariationalHiddenDropout(0.3), true},
  };
}

Tree additive_attention(const Tree& x) {
  return scaled_dot_product_attention(x.at("0"), x.at("1"), x.at("2"), {.attn_mask = x.at("3"), .scale = 0.7});
}

/// The targets have a repeat, padding that is no label, no labels at all, and too many for their input.
Layer ctc(Reduction reduction) {
  return [=](const Tensor& x) {
    const auto [labels, times, lengths] = to_device(
        std::tuple{tensor({0, 0, 2, 3, 2, 9, 9, 9, 9, 2, 2, 2}, {4, 3}), tensor({6, 3, 2, 4}), tensor({3, 2, 0, 3})},
        x.device());
    return ctc_loss(log_softmax(x), labels, times, lengths, {1, reduction, true});
  };
}

Cases attention_cases() {
  return {
      {"embedding", Embedding(5, 3)},
      {"embedding_padded", Embedding(5, 3, {.padding_idx = -4})},
      {"embedding_grid", Embedding({5, 2}, 3)},
      {"sinusoidal", SinusoidalPositionalEmbedding(6)},
      {"rotary", RotaryPositionalEmbedding(4)},
      {"rotary_positions", RotaryPositionalEmbedding(4)},
      {"attention", MultiHeadAttention(6, 2)},
      {"attention_unbatched", MultiHeadAttention(4, 1, {.bias = false, .need_weights = true})},
      {"attention_crossed",
       MultiHeadAttention(4, 2, {.kdim = 3, .vdim = 5, .batch_first = true, .need_weights = true})},
      {"attention_masked", MultiHeadAttention(4, 2, {.need_weights = true, .average_attn_weights = false})},
      {"attention_grouped",
       MultiHeadAttention(
           3, 4,
           {.bias = false, .batch_first = true, .is_causal = true, .num_kv_heads = 2, .head_dim = 2, .out_dim = 5})},
      {"attention_additive", WrappedFunction(additive_attention)},
      {"ctc", ctc(Reduction::mean)},
      {"ctc_each", ctc(Reduction::none)},
  };
}

Cases recurrent_cases() {
  // In a wrapper, a cell is like one of the user's.
  const RepeatedLayer any_cell(GRUCell(2, 3), {.repeats = 1});
  return {
      {"rnn_cell", RNNCell(2, 3, relu)},
      {"lstm_cell", LSTMCell(2, 3)},
      {"gru_cell", GRUCell(2, 3, {.bias = false})},
      {"recurrence", Recurrence(GRUCell(2, 3), {.return_sequence = true})},
      {"recurrence_learned", Recurrence(LSTMCell(2, 3, {.train_state = true, .train_memory = true}))},
      {"recurrence_reversed",
       Recurrence(LSTMCell(2, 3), {.return_sequence = true, .batch_first = true, .reverse = true})},
      {"recurrence_any_cell", Recurrence(any_cell)},
      {"bidirectional", BidirectionalRNN(RNNCell(2, 3), {.backward_cell = GRUCell(2, 2)})},
      {"stateful_cell", RepeatedLayer(StatefulRecurrentCell(GRUCell(2, 2)), {.repeats = 2})},
      {"rnn", RNN(2, 3, {.num_layers = 2, .batch_first = true})},
      {"gru", GRU(2, 2, {.num_layers = 2, .bidirectional = true, .return_carry = true})},
      {"lstm", LSTM(2, 3, {.bias = false, .return_carry = true})},
      {"lstm_packed", LSTM(2, 3, {.num_layers = 2, .bidirectional = true, .proj_size = 2, .return_carry = true})},
  };
}

}  // namespace

Tree LayerCase::expected(const std::string& part, DType dtype) const {
  static const Tree all = io::load("tests/fixtures/layers.safetensors");
  return cast(all[name].find(part).value_or(Tree()), dtype);
}

LayerPoint LayerCase::point(DType dtype) const { return {expected("in", dtype), expected("params", dtype)}; }

Tree LayerCase::state(DType dtype) const {
  return merge(setup(random::key(0), layer, {dtype}).state, expected("state", dtype));
}

Tensor LayerCase::loss(const LayerPoint& at, const Tree& state) const {
  return add_all(tree_map(weighted_sum, trainables(layer.apply(at.in, at.params, state).first)));
}

Tree LayerCase::results(const LayerPoint& at, const Tree& state) const {
  const auto [out, next] = layer.apply(at.in, at.params, state);
  const LayerPoint gradient = grad([&](const LayerPoint& own) { return loss(own, state); })(at);
  return {{"out", out}, {"next", next}, {"grad", to_tree(gradient)}};
}

std::ostream& operator<<(std::ostream& out, const LayerCase& row) { return out << row.name; }

const std::vector<LayerCase>& layer_table() {
  static const Cases table = [] {
    Cases all;
    for (const Cases& family :
         {linear_cases(), window_cases(), shape_cases(), norm_cases(), attention_cases(), recurrent_cases()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return table;
}

}  // namespace weft::test
