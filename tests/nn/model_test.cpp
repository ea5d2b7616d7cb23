#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

nn::Stateful stateful(const nn::Layer& layer) {
  const auto [params, state] = nn::setup(random::key(0), layer);
  return {layer, params, state};
}

std::vector<std::string> paths_of(const Tree& tree) {
  std::vector<std::string> paths;
  for (const auto& [path, leaf] : tree.leaves()) paths.push_back(path);
  return paths;
}

nn::Chain network() {
  return nn::Chain::named(
      {{"body", nn::Chain{nn::Dense(3, 4, relu), nn::BatchNorm(4), nn::Dropout()}}, {"head", nn::Dense(4, 2)}});
}

TEST(Modes, AreSetForAModelOrForAPath) {
  const Tree state = stateful(network()).state;
  const Tree partly = nn::testmode(state, "body.1");
  EXPECT_TRUE(nn::istraining(partly) && nn::istraining(partly["body.2"]));
  EXPECT_FALSE(nn::istraining(partly["body.1"]) || nn::istraining(nn::testmode(state)));
  EXPECT_TRUE(nn::istraining(nn::trainmode(partly)["body.1"]));
  EXPECT_ERROR(nn::testmode(state, "bodice"), "bodice", "body");
}

TEST(Traits, TellWhichOptionsALayerHas) {
  EXPECT_TRUE(nn::has_bias(nn::Conv2d(1, 1, 1)) && nn::has_affine(nn::BatchNorm(1)) &&
              nn::has_track_stats(nn::BatchNorm(1)));
  EXPECT_TRUE(nn::has_train_state(nn::GRUCell(1, 1, {.train_state = true})));
  EXPECT_FALSE(nn::has_bias(nn::Dense(1, 1, {.bias = false})) || nn::has_affine(nn::InstanceNorm(1)) ||
               nn::has_bias(relu));
}

TEST(Frozen, HoldsItsParametersInTheState) {
  nn::Stateful model = stateful(network());
  nn::Stateful frozen = nn::freeze(model, {"body", "head.bias"});
  EXPECT_EQ(paths_of(frozen.params), std::vector<std::string>{"head.weight"});
  for (int call = 0; call < 2; ++call) EXPECT_TRUE(is_equal(frozen(sample({5, 3})), model(sample({5, 3}))));

  const nn::Stateful thawed = nn::unfreeze(frozen);
  EXPECT_TRUE(is_equal(destructure(thawed.params).first, destructure(model.params).first));
  EXPECT_TRUE(trees_close(thawed.state, model.state, 0));
}

TEST(Frozen, IsALayerLikeAnyOther) {
  const nn::Stateful model = stateful(nn::Chain{nn::Frozen(nn::Dense(2, 2), "bias"), nn::Frozen(nn::Dense(2, 1))});
  EXPECT_EQ(paths_of(model.params), std::vector<std::string>{"0.weight"});
  EXPECT_EQ(paths_of(nn::unfreeze(model).params),
            (std::vector<std::string>{"0.weight", "0.bias", "1.weight", "1.bias"}));
  EXPECT_TRUE(nn::unfreeze(model).state.empty());
  EXPECT_ERROR(nn::Frozen(nn::Dense(2, 2), "gain"), "gain");
}

TEST(LayerMap, ReplacesLayersWithTheirVariables) {
  std::vector<std::string> visited;
  const auto change = [&](const nn::Stateful& part, const std::string& path) {
    visited.push_back(path);
    return path == "head" ? stateful(nn::Dense(4, 7)) : path == "body.0" ? nn::freeze(part) : part;
  };
  nn::Stateful changed = nn::layer_map(change, stateful(network()));
  EXPECT_EQ(visited, (std::vector<std::string>{"body.0", "body.1", "body.2", "head"}));
  EXPECT_EQ(changed(ones({5, 3})).shape(), (Shape{5, 7}));
  EXPECT_FALSE(changed.params.contains("body.0"));
}

TEST(LayerMap, KeepsTheTiesOfWhatStaysEqual) {
  nn::Stateful model = stateful(nn::Chain{nn::Dense(2, 2), nn::Dense(2, 2), nn::Dense(2, 2)});
  model.params = share_parameters(model.params, {{"0.weight", "1.weight", "2.weight"}});
  const auto widen = [](const nn::Stateful& part, const std::string& /*path*/) {
    return nn::Stateful{part.layer, cast(part.params, DType::f64)};
  };
  EXPECT_EQ(parameter_count(nn::layer_map(widen, model).params), 10);
  EXPECT_EQ(parameter_count(nn::unfreeze(stateful(nn::Frozen(nn::Parameter({3})))).params), 3);
}

TEST(Parallel, DealsByNameIfItCan) {
  nn::Stateful model = stateful(nn::Parallel(subtract, {{"a", nn::Identity()}, {"b", nn::Identity()}}));
  EXPECT_TRUE(holds(model.apply({{"b", scalar(1)}, {"a", scalar(10)}}).at(""), {9}));
}

TEST(Chain, TakesAChainBesideAnOverloadedFunction) {
  const nn::Chain inner{nn::Dense(2, 2), tanh};
  EXPECT_EQ((nn::Chain{inner, tanh, inner}).size(), 3);
  EXPECT_EQ(nn::Chain{inner}.size(), 2);
}

TEST(AlternatePrecision, RoundsNeitherTheStateNorWhatAnInnerOneHolds) {
  const auto count = [](nn::Children& call, const Tensor& x) { return x + 0 * call("n", call("n") + 1); };
  const nn::AlternatePrecision exact(DType::f64, nn::Scale(1, {.init_weight = nn::init::constant(1.001)}));
  const auto excess = [](const Tensor& x) { return x - 1; };
  const nn::Chain inner{nn::compact({{"n", nn::Buffer({}, nn::init::constant(1000))}}, count), exact, excess};
  nn::Stateful model = stateful(nn::AlternatePrecision(DType::bf16, inner));
  EXPECT_TRUE(holds(model(ones({1})), {0.001}, 1e-6));
  EXPECT_TRUE(holds(model.state.at("0.n"), {1001}));
}

TEST(Chain, IsIndexedAndSliced) {
  const nn::Chain model = network();
  const auto [layer, params, state] = stateful(model);
  EXPECT_EQ(model[-1].description(), model["head"].description());
  const Tensor features = model.slice(0, -1)(ones({2, 3}), params, state).first;
  EXPECT_TRUE(is_equal(model.slice(1, 2)(features, params, state).first, model(ones({2, 3}), params, state).first));
  EXPECT_ERROR(model["tail"], "tail", "body, head");
}

TEST(Compact, KeepsABufferInTheState) {
  const auto body = [](nn::Children& call, const Tensor& x) { return call("total", call("total") + x); };
  nn::Stateful model = stateful(nn::compact({{"total", nn::Buffer({2})}}, body));
  model(ones({2}));
  EXPECT_TRUE(holds(model(ones({2})), {2, 2}));
  EXPECT_ERROR(stateful(nn::compact({}, body))(ones({2})), "total");
}

TEST(AlternatePrecision, RunsInItsDtypeAndKeepsTheVariablesInTheirs) {
  DType seen{};
  const auto note = [&](const Tensor& x) {
    seen = x.dtype();
    return x;
  };
  nn::Stateful model =
      stateful(nn::AlternatePrecision(DType::bf16, nn::Chain{nn::Dense(3, 4), nn::BatchNorm(4), note}));
  EXPECT_EQ(model(sample({5, 3})).dtype(), DType::f32);
  EXPECT_EQ(seen, DType::bf16);
  EXPECT_EQ(model.state.at("1.running_var").dtype(), DType::f32);
}

TEST(Layers, RefuseAnInputThatWouldWidenThem) {
  EXPECT_ERROR(stateful(network())(ones({2, 3}, DType::f64)), "body.0 (Dense 3 -> 4, relu)", "float64", "Tensor::to");
  EXPECT_ERROR(stateful(nn::Recurrence(nn::GRUCell(3, 2)))(ones({2, 1, 3}, DType::f64)), "GRUCell", "float64");
  EXPECT_EQ(stateful(network())(ones({2, 3}, DType::u8)).dtype(), DType::f32);
}

TEST(Summary, ListsShapesAndSizesWithoutMakingAnything) {
  EXPECT_EQ(nn::summary(network(), placeholder({8, 3})),
            "path    layer                   output  parameters  state\n"
            "        Chain                   [8, 2]          34      9\n"
            "body      Chain                 [8, 4]          24      9\n"
            "body.0      Dense 3 -> 4, relu  [8, 4]          16      0\n"
            "body.1      BatchNorm 4         [8, 4]           8      8\n"
            "body.2      Dropout 0.5         [8, 4]           0      1\n"
            "head      Dense 4 -> 2          [8, 2]          10      0");
  const nn::Dense huge(1'000'000, 1'000'000);
  EXPECT_EQ(nn::output_shape(huge, {7, 1'000'000}), (Shape{7, 1'000'000}));
  EXPECT_TRUE(mentions(to_string(huge), {"1000001000000"}));
}

/// Expects an error from the gradient of `model` at `x`, eager and in a Trainer.
void expect_blame(const nn::Layer& model, const Tensor& x, const std::vector<std::string>& facts) {
  const nn::Stateful checked = stateful(nn::debug_mode(model));
  const auto total = [](const Tensor& y, const Tensor& /*target*/) { return sum(y); };
  const auto loss = [&](const Tree& params) { return sum(checked.layer(x, params, checked.state).first); };
  EXPECT_TRUE(fails_with([&] { grad(loss)(checked.params); }, facts));
  Trainer trainer(checked.layer, checked.params, checked.state, optim::Adam{}, total);
  EXPECT_TRUE(fails_with([&] { trainer.step(x, x); }, facts));
  EXPECT_TRUE(trees_close(trainer.params(), checked.params, 0));
}

nn::Layer around(const nn::Layer& middle) {
  const nn::Scale scale(2, {.init_weight = nn::init::ones});
  return nn::Chain::named({{"body", nn::Chain{scale, middle, relu}}, {"head", nn::Dense(2, 1)}});
}

TEST(DebugMode, NamesTheLayerAndTheOpThatMakeANaN) {
  expect_blame(around([](const Tensor& x) { return exp(log(x)) + 1; }), -ones({3, 2}),
               {"body.1 (function)", "\"log\"", "forward"});
  const auto between = [](nn::Children& call, const Tensor& x) { return call("after", sqrt(x)); };
  expect_blame(around(nn::compact({{"after", tanh}}, between)), -ones({3, 2}),
               {"body.1 (compact)", "\"sqrt\"", "forward"});
}

TEST(DebugMode, NamesThoseInTheBackwardPass) {
  const auto cancelling = [](const Tensor& x) { return sqrt(x) - sqrt(2 * x) + 1; };
  expect_blame(around(cancelling), zeros({3, 2}), {"body.1 (function)", "backward"});
}

TEST(DebugMode, NamesANaNThatWasThereBefore) {
  expect_blame(around(tanh), full({3, 2}, kNaN), {"Chain", "\"input\" already holds"});
  expect_blame(around(nn::Dense(2, 2, {.init_bias = nn::init::constant(kNaN)})), ones({3, 2}),
               {"body.1", "params.bias"});
}

TEST(DebugMode, WorksUnderOtherTransformsAndIgnoresADroppedNaN) {
  const nn::Stateful model = stateful(nn::debug_mode(around([](const Tensor& x) { return where(x > 0, sqrt(x), x); })));
  const auto f = [&](const Tensor& x) { return model.layer(x, model.params, model.state).first; };
  const Tensor x = sample({3, 2});
  check_grads(f, x, {.step = 1e-3, .tolerance = 0.05});
  EXPECT_TRUE(is_close(jit(vmap(f))(x), f(x)));
}

}  // namespace
}  // namespace weft::test
