// Layers and losses at their special points, eager and compiled.

#include <cmath>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Expects `f(x)`, and the gradient of its sum.
void expect_both(const Function& f, const Tensor& x, const std::vector<double>& values,
                 const std::vector<double>& slopes) {
  const auto both = [&](const Tensor& at) {
    return std::pair{f(at), grad([&](const Tensor& y) { return sum(f(y)); })(at)};
  };
  for (const DType dtype : kFloatTypes) {
    for (const auto& [value, slope] : {both(x.to(dtype)), jit(both)(x.to(dtype))}) {
      EXPECT_TRUE(holds(value, values, 1e-6));
      EXPECT_TRUE(holds(slope, slopes, 1e-6));
    }
  }
}

nn::Stateful set_up(const nn::Layer& layer) {
  const auto [params, state] = nn::setup(random::key(0), layer);
  return {layer, params, state};
}

TEST(Attention, GivesZerosForARowWithEveryKeyMasked) {
  for (const Tensor& mask : {zeros({1, 2}, DType::boolean), full({1, 2}, -kInfinity)}) {
    const auto attend = [&](const Tensor& x) {
      return nn::scaled_dot_product_attention(slice(x, 0, 0, 1), x, x, {.attn_mask = mask});
    };
    expect_both(attend, sample({2, 2}), {0, 0}, {0, 0, 0, 0});
  }
}

TEST(Attention, DropsWeightsOnlyInTraining) {
  nn::Stateful model = set_up(nn::MultiHeadAttention(4, 2, {.dropout = 0.5}));
  const Tensor x = sample({5, 1, 4});
  EXPECT_FALSE(is_close(model(x), model(x)));
  model.state = nn::testmode(model.state);
  EXPECT_TRUE(is_equal(model(x), set_up(nn::MultiHeadAttention(4, 2))(x)));
  EXPECT_ERROR(model.apply({{"query", x}, {"masks", x}}), "key_padding_mask", "masks");
  EXPECT_ERROR(model.apply({{"query", x}, {"mask", ones({2, 5, 5})}}), "the batch or the heads");
  EXPECT_ERROR(model.apply(nn::pack({x, ones({1, 5, 4})})), "batch_first");
}

TEST(CrossEntropy, TakesNoNoticeOfAnImpossibleClassThatIsNotTheTarget) {
  const auto loss = [](const Tensor& x) { return nn::cross_entropy(x, tensor<float>({1, 0})); };
  expect_both(loss, tensor<double>({0, -kInfinity}), {0}, {0, 0});
}

TEST(CrossEntropy, IsZeroIfEveryLabelIsIgnored) {
  const auto loss = [](const Tensor& x) { return nn::cross_entropy(x, full({2}, -100), {.label_smoothing = 0.1}); };
  expect_both(loss, sample({2, 2}), {0}, {0, 0, 0, 0});
}

TEST(CrossEntropy, IsNeverMovedByAnIgnoredRow) {
  const auto loss = [](const Tensor& x) {
    return nn::cross_entropy(x, tensor({0, 7}), {.ignore_index = 7, .label_smoothing = 0.2});
  };
  for (const double junk : {5.0, -kInfinity, kNaN}) {
    expect_both(loss, tensor<double>({0, 0, junk, 1}, {2, 2}), {std::log(2)}, {-0.4, 0.4, 0, 0});
  }
}

TEST(BinaryLosses, StayFiniteForConfidentMistakes) {
  const Tensor logits = tensor<double>({-200, 200, 200});
  const Tensor targets = tensor<float>({1, 0, 1});
  expect_both([&](const Tensor& x) { return nn::binary_cross_entropy(x, targets, {.reduction = nn::Reduction::none}); },
              logits, {200, 200, 0}, {-1, 1, 0});
  expect_both([&](const Tensor& x) { return nn::binary_focal(x, targets, {.reduction = nn::Reduction::none}); }, logits,
              {200, 200, 0}, {-1, 1, 0});
  EXPECT_TRUE(holds(nn::binary_cross_entropy(zeros({1}), ones({1}), {.logits = false}), {100}));
}

TEST(Losses, NameWhatDoesNotFit) {
  EXPECT_ERROR(nn::huber(ones({4, 1}), ones({4})), "huber", "[4, 1]", "[4]");
  EXPECT_ERROR(nn::focal(ones({2, 3}), tensor({0, 3})), "3", "range");
  EXPECT_ERROR(nn::cross_entropy(ones({2, 3}), tensor({0, 1}), {.weight = ones({2})}), "weight", "[3]");
  EXPECT_ERROR(nn::ctc_loss(ones({4, 1, 3}), tensor({1}, {1, 1}), tensor({5}), tensor({1})), "length", "5");
  const auto cubed =
      nn::elementwise_loss([](const Tensor& p, const Tensor& y) { return pow(p - y, 3); }, {nn::Reduction::sum});
  EXPECT_TRUE(holds(cubed(tensor<float>({3, 2}), ones({2})), {9}));
}

TEST(Norms, CentreBeforeSquaring) {
  const Tensor x = tensor<float>({-1, 1, -1, 1}, {1, 1, 4});
  for (const nn::Layer& norm :
       std::vector<nn::Layer>{nn::BatchNorm(1), nn::InstanceNorm(1), nn::GroupNorm(1, 1), nn::LayerNorm({4})}) {
    const auto [layer, params, state] = set_up(norm);
    EXPECT_TRUE(is_close(layer(x + 1e6, params, state).first, x)) << layer;
    EXPECT_TRUE(is_close(jit(layer)(x + 1e6, params, state).first, x)) << layer;
  }
}

TEST(BatchNorm, KeepsItsStatisticsOutOfTheParameters) {
  EXPECT_EQ(destructure(set_up(nn::Chain{nn::Dense(2, 10), nn::BatchNorm(10)}).params).first.size(), 50);
}

TEST(BatchNorm, RefusesToTrainOnOneValuePerChannel) {
  nn::Stateful model = set_up(nn::BatchNorm(3));
  const Tree before = model.state;
  EXPECT_ERROR(model(ones({1, 3})), "BatchNorm", "one value per channel", "testmode");
  EXPECT_TRUE(trees_close(model.state, before, 0));
  EXPECT_EQ(model(ones({1, 3, 2})).shape(), (Shape{1, 3, 2}));
}

TEST(Checkpoint, ChangesNothingAroundDropoutAndBatchNorm) {
  const nn::Stateful model = set_up(nn::Chain{nn::Dense(3, 4), nn::Dropout(0.5), nn::BatchNorm(4), tanh});
  const auto loss = [&](const Tree& params) {
    const auto [y, next] = model.layer(sample({6, 3}), params, model.state);
    return std::pair{weighted_sum(y), next};
  };
  const Tree expected = to_tree(grad(loss)(model.params));
  EXPECT_TRUE(trees_close(to_tree(grad(checkpoint(loss))(model.params)), expected, 1e-6));
  EXPECT_TRUE(trees_close(to_tree(jit(grad(checkpoint(loss)))(model.params)), expected, 1e-5));
}

TEST(Dropout, GivesZerosAtAProbabilityOfOne) {
  expect_both([](const Tensor& x) { return set_up(nn::Dropout(1))(x); }, tensor<double>({1, kInfinity}), {0, 0},
              {0, 0});
  EXPECT_ERROR(nn::Dropout(1.5), "Dropout", "1.5");
}

TEST(Dropout, KeepsTheMeanAndDrawsAgainAtEachCall) {
  nn::Stateful model = set_up(nn::Dropout(0.25));
  const Tensor y = model(ones({20000}));
  EXPECT_TRUE(holds(stack({mean(y), mean(y == 0), max(y)}), {1, 0.25, 4.0 / 3}, 0.01));
  EXPECT_FALSE(is_equal(model(ones({20000})), y));
  const Tensor channels = set_up(nn::Dropout(0.5, {.dims = {0, 1}}))(ones({4, 8, 5}));
  EXPECT_TRUE(is_equal(min(channels, 2), max(channels, 2)));
}

TEST(AlphaDropout, KeepsTheMeanAndTheVariance) {
  const Tensor y = set_up(nn::AlphaDropout(0.3))(random::normal(random::key(1), {50000}));
  EXPECT_TRUE(holds(stack({mean(y), var(y)}), {0, 1}, 0.02));
}

TEST(Rrelu, DrawsItsSlopesBetweenItsBounds) {
  const Tensor slopes = -rrelu(full({5000}, -1.0), random::key(0));
  EXPECT_TRUE(holds(stack({min(slopes), max(slopes)}), {1.0 / 8, 1.0 / 3}, 1e-3));
}

/// A cell that gives its input after dropout.
nn::Layer dropping_cell() {
  return nn::compact_tree({{"drop", nn::VariationalHiddenDropout(0.5)}}, [](nn::Children& call, const Tree& in) {
    const Tensor y = call("drop", in.is_tensor() ? in.at("") : in.at("0"));
    return nn::pack({y, y});
  });
}

TEST(VariationalHiddenDropout, HasOneMaskForEachSequence) {
  nn::Stateful model = set_up(nn::Recurrence(dropping_cell(), {.return_sequence = true}));
  const Tensor y = model(ones({4, 1, 64}));
  EXPECT_TRUE(is_equal(min(y, 0), max(y, 0)));
  EXPECT_FALSE(is_equal(model(ones({4, 1, 64})), y));
  EXPECT_EQ(model(ones({1, 1, 64})).shape(), (Shape{1, 1, 64}));
}

TEST(Recurrence, NeverLooksAtThePadding) {
  const nn::Stateful model = set_up(nn::LSTM(2, 3, {.bidirectional = true}));
  const auto gradient = [&](double junk, const Tensor& lengths) {
    const Tensor x = concat({sample({2, 2, 2}), full({1, 2, 2}, junk)});
    const auto loss = [&](const Tree& params) {
      return weighted_sum(model.layer.apply({{"x", x}, {"lengths", lengths}}, params, {}).first.at(""));
    };
    return jit(grad(loss))(model.params);
  };
  EXPECT_TRUE(trees_close(gradient(kNaN, tensor({2, 1})), gradient(0, tensor({2, 1})), 0));
  EXPECT_ERROR(gradient(0, tensor({2, 4})), "length 4");
  EXPECT_ERROR(model.layer.apply({{"x", ones({3, 2})}, {"lengths", tensor({3, 1})}}, model.params, {}), "batch axis");
  EXPECT_ERROR(gradient(0, tensor({2})), "lengths", "[2]");
}

TEST(Recurrence, GivesEachSequencesLastOutput) {
  const Tree input{{"x", sample({4, 2, 2})}, {"lengths", tensor({4, 2})}};
  for (const nn::Layer& cell : std::vector<nn::Layer>{nn::RNNCell(2, 3), nn::GRUCell(2, 3), nn::LSTMCell(2, 3)}) {
    const auto [layer, params, state] = set_up(nn::Recurrence(cell));
    const Tensor all = nn::Recurrence(cell, {.return_sequence = true}).apply(input, params, state).first.at("");
    EXPECT_TRUE(trees_close(layer.apply(input, params, state).first.at(""), stack({all[3][0], all[1][1]}), 0));

    const auto reversed = [&, &params = params](bool whole) {
      return nn::Recurrence(cell, {.return_sequence = whole, .reverse = true}).apply(input, params, {}).first.at("");
    };
    EXPECT_TRUE(trees_close(reversed(false), reversed(true)[0], 0));
  }
}

TEST(Recurrence, TracesOneStepWhateverTheLength) {
  const auto [layer, params, state] = set_up(nn::GRU(2, 3));
  EXPECT_EQ(make_program(layer, ones({5, 1, 2}), params, state).operations().size(),
            make_program(layer, ones({500, 1, 2}), params, state).operations().size());
}

TEST(StatefulRecurrentCell, StepsAsARecurrenceDoesUntilItIsReset) {
  const nn::LSTMCell cell(2, 3);
  nn::Stateful stepper = set_up(nn::StatefulRecurrentCell(cell));
  const Tensor x = sample({2, 4, 2});
  const Tensor expected = nn::Recurrence(cell, {.return_sequence = true})(x, stepper.params, {}).first;
  EXPECT_TRUE(is_close(stepper(x[0]), expected[0]));
  EXPECT_TRUE(is_close(stepper(x[1]), expected[1]));
  stepper.state = nn::update_state(stepper.state, "carry", {});
  EXPECT_TRUE(is_close(stepper(x[0]), expected[0]));

  const Tree& p = stepper.params;
  const nn::CellWeights weights{p.at("weight_ih"), p.at("weight_hh"), p.at("bias_ih"), p.at("bias_hh")};
  EXPECT_TRUE(is_close(nn::lstm_cell(x[0], zeros({4, 3}), zeros({4, 3}), weights).first, expected[0]));
}

TEST(Embedding, RefusesAnIndexOutOfRangeAndStartsItsPaddingAsZeros) {
  const auto [layer, params, state] = set_up(nn::Embedding(5, 2, {.padding_idx = 3}));
  EXPECT_TRUE(holds(any(params.at("weight") != 0, 1), {1, 1, 1, 0, 1}));
  EXPECT_ERROR(layer(tensor({-1}), params, state), "Embedding", "-1", "5 rows");
  EXPECT_ERROR(jit(layer)(tensor({5}), params, state), "5");
  EXPECT_ERROR(layer(ones({2}), params, state), "integers");
}

TEST(Recurrent, NamesTheShapeThatItWasGiven) {
  const auto [stack, params, state] = set_up(nn::GRU(6, 3, {.batch_first = true}));
  EXPECT_ERROR(stack(ones({16, 4, 7}), params, state), "[16, 4, 7]", "must be 6");
  const auto [one, own, none] = set_up(nn::Recurrence(nn::LSTMCell(6, 3), {.batch_first = true}));
  EXPECT_ERROR(one(ones({16, 4, 7}), own, none), "[16, 4, 7]", "must be 6");
}

TEST(Recurrent, GivesABatchWhatItGivesEachSequence) {
  // A batch this large has its input projected step by step, and a single sequence all at once.
  const auto [layer, params, state] = set_up(nn::Recurrence(nn::LSTMCell(3, 5)));
  const Tensor x = sample({4, 9, 3});
  Tensors each;
  for (std::int64_t row = 0; row < 9; ++row) each.push_back(layer(slice(x, 1, row, row + 1), params, state).first);
  EXPECT_TRUE(is_close(layer(x, params, state).first, concat(each), 1e-5));
}

}  // namespace
}  // namespace weft::test
