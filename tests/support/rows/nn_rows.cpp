#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

using nn::Reduction;

const OpInput kWide{{kBatch, 4}, {-8, 8}};
const OpInput kShares{{kBatch, 4}, {0.05, 0.95}};
const OpInput kLabels{{kBatch}, {0, 4, DType::i64}};
const OpInput kSignal{{kBatch, 2, 7}};

Tensor class_weights(const Tensor& like) { return arange(1, 5, like.dtype()).to(like.device()); }

template <class Options>
OpCase with(const char* name, Tensor (*op)(const Tensor&, const Tensor&, Options), const std::decay_t<Options>& options,
            const OpInput& a, const OpInput& b) {
  return {name, [=](In in) { return op(in[0], in[1], options); }, {a, b}};
}

OpCase weighted_entropy(const char* name, Reduction reduction, const OpInput& logits, const OpInput& target) {
  return {name,
          [=](In in) { return nn::cross_entropy(in[0], in[1], {class_weights(in[0]), 1, reduction, 0.2, 1}); },
          {logits, target}};
}

Rows activations() {
#define WEFT_ROW(name) unary("activation_" #name, name, kWide)
  // clang-format off
  return {WEFT_ROW(celu), WEFT_ROW(selu), WEFT_ROW(mish), WEFT_ROW(tanhshrink), WEFT_ROW(softsign), WEFT_ROW(logsigmoid),
          WEFT_ROW(hardtanh), WEFT_ROW(relu6), WEFT_ROW(hardsigmoid), WEFT_ROW(hardswish), WEFT_ROW(softshrink),
          WEFT_ROW(glu), WEFT_ROW(rrelu), WEFT_ROW(swish), WEFT_ROW(threshold_relu), WEFT_ROW(gelu_sigmoid),
          WEFT_ROW(lisht), WEFT_ROW(logcosh)};
  // clang-format on
#undef WEFT_ROW
}

Tensor activations_with_options(const Tensor& x) {
  return elu(x, 0.5) + celu(x, 2) + hardtanh(x, -3, 2) + softshrink(x, 1.5);
}

Tensor weighted_binary(const Tensor& p, const Tensor& y) {
  return nn::binary_cross_entropy(p, y, {class_weights(p), Reduction::sum, 1 / class_weights(p), 0.2});
}

Tensor weighted_nll(const Tensor& p, const Tensor& y) {
  return nn::nll(p, y, {.weight = class_weights(p), .reduction = Reduction::sum});
}

}  // namespace

Rows nn_rows() {
  const Rows others{
      unary("activation_with_options", activations_with_options, kWide),
      with<const nn::ConvOptions&>("conv", nn::conv, {.stride = 2, .padding = 1, .groups = 2}, kSignal, {{4, 1, 3}}),
      with<const nn::ConvTransposeOptions&>("conv_transpose", nn::conv_transpose, {.stride = 2, .padding = 1}, kSignal,
                                            {{2, 3, 3}}),
      unary(
          "max_pool", [](const Tensor& x) { return nn::max_pool(x, 3, {.stride = 2, .padding = 1}); }, kSignal),
      of_two("mae", nn::mae, kMatrix, kMatrix),
      with("mse_each", nn::mse, {Reduction::none}, kMatrix, kMatrix),
      with("msle", nn::msle, {.eps = 0.01}, kPositiveMatrix, kPositiveMatrix),
      with("huber", nn::huber, {Reduction::sum, 1.5}, kMatrix, kMatrix),
      of_two("hinge", nn::hinge, kMatrix, kMatrix),
      of_two("squared_hinge", nn::squared_hinge, kMatrix, kMatrix),
      of_two("poisson", nn::poisson, kMatrix, kPositiveMatrix),
      with("poisson_rate", nn::poisson, {.log_input = false}, kPositiveMatrix, kPositiveMatrix),
      with("siamese_contrastive", nn::siamese_contrastive, {.margin = 2}, kPositiveMatrix, kShares),
      of_two("dice", nn::dice, kShares, kShares),
      of_two("binary_cross_entropy", nn::binary_cross_entropy, kWide, kShares),
      of_two("binary_cross_entropy_weighted", weighted_binary, kMatrix, kShares),
      with("binary_cross_entropy_probabilities", nn::binary_cross_entropy, {.logits = false}, kShares, kShares),
      of_two("binary_focal", nn::binary_focal, kMatrix, kShares),
      with("binary_focal_probabilities", nn::binary_focal, {.gamma = 1.5, .logits = false}, kShares, kShares),
      of_two("focal", nn::focal, kMatrix, kLabels),
      with("focal_probabilities", nn::focal, {.gamma = 0.5, .logits = false}, kShares, kShares),
      of_two("kl_divergence", nn::kl_divergence, kMatrix, kShares),
      with("kl_divergence_probabilities", nn::kl_divergence, {Reduction::none, 0.1, -1, false}, kShares, kShares),
      weighted_entropy("cross_entropy_weighted", Reduction::mean, {{2, 4, 5}}, {{2, 5}, kLabels.domain}),
      weighted_entropy("cross_entropy_weighted_each", Reduction::none, kMatrix, kLabels),
      weighted_entropy("cross_entropy_weighted_dense", Reduction::sum, kMatrix, kShares),
      of_two("nll_weighted", weighted_nll, kMatrix, kLabels),
  };
  return joined({activations(), others});
}

}  // namespace weft::test::rows
