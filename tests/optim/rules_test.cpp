// One list of rules feeds every test here. tests/fixtures/optimisers.py has the same hyperparameters.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace optim;

const Tree& peers() {
  static const Tree tree = io::load("tests/fixtures/optimisers.safetensors");
  return tree;
}

struct Row {
  std::string name;
  Rule tuned;
  std::optional<Rule> with_defaults{};
};

void PrintTo(const Row& row, std::ostream* out) { *out << row.name; }

template <class T>
T tuned(T rule = {}) {
  rule.lr = 0.05;
  rule.beta1 = 0.8;
  rule.beta2 = 0.95;
  if constexpr (requires { rule.eps; }) rule.eps = 1e-4;
  return rule;
}

std::vector<Row> rows() {
  const Descent descent{.lr = 0.05};
  return {
      {"Descent", descent, Descent{}},
      {"Momentum", Momentum{.lr = 0.05, .momentum = 0.7}, Momentum{}},
      {"Nesterov", Nesterov{.lr = 0.05, .momentum = 0.7}, Nesterov{}},
      {"Rprop", Rprop{.lr = 0.05, .eta_minus = 0.4, .eta_plus = 1.5, .min_size = 1e-2, .max_size = 0.1}, Rprop{}},
      {"Lion", tuned<Lion>(), Lion{}},
      {"AdaGrad", AdaGrad{.lr = 0.05, .eps = 1e-4}, AdaGrad{}},
      {"RMSProp", RMSProp{.lr = 0.05, .alpha = 0.8, .eps = 1e-4}, RMSProp{}},
      {"CenteredRMSProp", RMSProp{.lr = 0.05, .alpha = 0.8, .eps = 1e-4, .centered = true}, RMSProp{.centered = true}},
      {"AdaDelta", AdaDelta{.lr = 0.5, .rho = 0.8, .eps = 1e-4}, AdaDelta{}},
      {"Adam", tuned<Adam>(), Adam{}},
      {"AdamW", tuned(AdamW{.weight_decay = 0.2}), AdamW{}},
      {"UncoupledAdamW", tuned(AdamW{.weight_decay = 0.02, .couple = false})},
      {"AMSGrad", tuned<AMSGrad>(), AMSGrad{}},
      {"AdaMax", tuned<AdaMax>(), AdaMax{}},
      {"NAdam", tuned(NAdam{.momentum_decay = 0.1}), NAdam{}},
      {"RAdam", tuned<RAdam>(), RAdam{}},
      {"OAdam", tuned<OAdam>(), OAdam{}},
      {"AdaBelief", tuned<AdaBelief>(), AdaBelief{}},
      {"WeightDecay", Chain{WeightDecay{.lambda = 0.2}, tuned<Adam>()}, Chain{WeightDecay{}, Adam{}}},
      {"SignDecay", Chain{SignDecay{.lambda = 0.2}, descent}},
      {"ClipGrad", Chain{ClipGrad{.clip_value = 0.5}, descent}},
      {"ClipNorm", Chain{ClipNorm{.max_norm = 5}, descent}},
      {"ClipNormOfOrder3", Chain{ClipNorm{.max_norm = 5, .p = 3}, descent}},
      {"ClipNormPerLeaf", Chain{ClipNorm{.max_norm = 0.01, .per_leaf = true}, descent}},
      {"AccumGrad", Chain{AccumGrad{.n = 3}, tuned<Adam>()}},
      {"ScheduledAdam",
       Adam{.lr = ExponentialDecay{.start = 0.1, .gamma = 0.9}, .beta1 = 0.8, .beta2 = 0.95, .eps = 1e-4}},
  };
}

using Step = std::function<std::pair<State, Tensors>(const State&, const Tensors&, const Tensors&)>;

/// The parameter after each of the fixture's gradients. It is trained as two tensors.
Tensor path_of(const Rule& rule, const Function& convert, const Step& step = update<Tensors>) {
  const auto halves = [&](const Tensor& values) {
    const Tensor x = convert(values);
    return Tensors{slice(x, 0, 0, (x.size() + 1) / 2), slice(x, 0, (x.size() + 1) / 2, x.size())};
  };
  Tensors params = halves(peers().at("start"));
  State state = setup(rule, params);
  Tensors path;
  for (const Tensor& gradient : eachslice(peers().at("gradients"), 0)) {
    std::tie(state, params) = step(state, params, halves(gradient));
    path.push_back(concat(params));
  }
  EXPECT_EQ(state.step().item<int>(), 50);
  return stack(path);
}

Tensor as_complex(const Tensor& parts) {
  const Tensor pairs = transpose(reshape(parts, {3, 2}));
  return make_complex(pairs[0], pairs[1]);
}

class EachRule : public testing::TestWithParam<Row> {
 protected:
  static const Rule& rule() { return GetParam().tuned; }
  static Tensor expected(const std::string& kind = "rules") { return peers()[kind].at(GetParam().name); }
};

INSTANTIATE_TEST_SUITE_P(, EachRule, testing::ValuesIn(rows()), testing::PrintToStringParamName());

TEST_P(EachRule, FollowsItsPeerForFiftySteps) {
  EXPECT_TRUE(is_close(path_of(rule(), identity), expected(), 1e-10));
  if (const auto& plain = GetParam().with_defaults) {
    EXPECT_TRUE(is_close(path_of(*plain, identity)[-1], expected("defaults"), 1e-10));
  }
}

TEST_P(EachRule, FollowsItsPeerCompiledWithOneTrace) {
  const auto step = jit(&update<Tensors>);
  EXPECT_TRUE(is_close(path_of(rule(), identity, step), expected(), 1e-10));
  EXPECT_EQ(step.stats().traces, 1);
}

TEST_P(EachRule, FollowsItsPeerInFloat32) {
  const auto narrow = [](const Tensor& x) { return x.to(DType::f32); };
  EXPECT_TRUE(is_close(path_of(rule(), narrow), narrow(expected()), 1e-4));
}

TEST_P(EachRule, TrainsAComplexParameterAsItsTwoParts) {
  if (GetParam().name == "ClipNormPerLeaf") return;  // its halves are split elsewhere
  const Tensor last = path_of(rule(), as_complex)[-1];
  EXPECT_TRUE(is_close(last, as_complex(expected()[-1]), 1e-10));
  if (peers()["complex"].contains(GetParam().name)) {
    EXPECT_TRUE(is_close(last, as_complex(expected("complex")), 1e-10));
  }
}

TEST_P(EachRule, KeepsAHalfParameterFiniteWhenItsGradientIsZero) {
  for (const DType dtype : kHalfTypes) {
    const Tensor still = zeros({5}, dtype);
    EXPECT_TRUE(is_equal(update(setup(rule(), still), still, still).second, still));
  }
}

TEST_P(EachRule, RunsInsideScanAndVmap) {
  const auto train = [](const Tensor& start, const Tensor& gradients) {
    const auto step = [](const std::pair<State, Tensors>& carry, const Tensor& gradient) {
      return update(carry.first, carry.second, eachslice(reshape(gradient, {2, 3}), 0));
    };
    const Tensors params = eachslice(reshape(start, {2, 3}), 0);
    return concat(foldl_init(step, gradients, std::pair{setup(rule(), params), params}).second);
  };
  const Tensor gradients = peers().at("gradients");
  const Tensor ends = vmap(train)(stack({peers().at("start"), ones({6}, DType::f64)}), stack({gradients, -gradients}));
  EXPECT_TRUE(is_close(ends[0], expected()[-1], 1e-10));
}

TEST(Schedules, GiveTheirPeersValues) {
  const std::vector<std::pair<std::string, Number>> schedules{
      {"StepDecay", StepDecay{.start = 0.1, .step_size = 7, .gamma = 0.5}},
      {"ExponentialDecay", ExponentialDecay{.start = 0.1, .gamma = 0.9}},
      {"CosineDecay", CosineDecay{.start = 0.1, .steps = 50, .end = 0.01}},
      {"OneCycle", OneCycle{.peak = 0.1, .steps = 50}},
      {"WarmUp", WarmUp{.start = 0.01, .steps = 10, .then = CosineDecay{.start = 0.1, .steps = 30, .end = 0.02}}}};
  for (const auto& [name, schedule] : schedules) {
    Tensor x = scalar(0.0);
    State state = setup(Descent{.lr = schedule}, x);
    for (int step = 0; step < 50; ++step) {
      const Tensor wanted = peers()["schedules"].at(name)[step];
      EXPECT_TRUE(is_close(schedule.at(step), wanted, 1e-14)) << name << step;
      EXPECT_TRUE(is_close(state.hyperparameter("lr"), wanted, 1e-14)) << name << step;
      std::tie(state, x) = update(state, scalar(0.0), scalar(-1.0));
      EXPECT_TRUE(is_close(x, wanted, 1e-14)) << name << step;
    }
  }
}

TEST(Schedules, StayLevelAfterTheirLastStep) {
  EXPECT_TRUE(holds(CosineDecay{.start = 1, .steps = 4, .end = 0.25}(100), {0.25}, 1e-15));
  EXPECT_TRUE(holds(OneCycle{.peak = 1, .steps = 10, .div_factor = 2, .final_div_factor = 4}(100), {0.125}, 1e-15));
  EXPECT_TRUE(holds(WarmUp{.steps = 0, .then = 0.5}(0), {0.5}));
}

TEST(Rules, BadHyperparametersAreRefusedAtSetUp) {
  const auto set_up = [](const Rule& rule) { return setup(rule, ones({2})); };
  EXPECT_ERROR(set_up(Adam{.lr = -0.5}), "Adam", "lr", "-0.5");
  EXPECT_ERROR(set_up(Adam{.lr = kNaN}), "Adam", "lr");
  EXPECT_ERROR(set_up(RAdam{.beta1 = 1}), "RAdam", "beta1", "[0, 1)");
  EXPECT_ERROR(set_up(Lion{.beta2 = -0.25}), "Lion", "beta2", "-0.25");
  EXPECT_ERROR(set_up(AdamW{.weight_decay = -1}), "AdamW", "weight_decay");
  EXPECT_ERROR(set_up(Descent{.lr = kInfinity}), "Descent", "lr");
  EXPECT_ERROR(set_up(Nesterov{.momentum = -1}), "Nesterov", "momentum");
  EXPECT_ERROR(set_up(Rprop{.eta_plus = 1}), "Rprop", "eta_plus");
  EXPECT_ERROR(set_up(Chain{ClipNorm{.p = 0}, Adam{}}), "ClipNorm", "p is 0");
  EXPECT_ERROR(set_up(ClipGrad{.clip_value = -1}), "ClipGrad", "clip_value");
  EXPECT_ERROR(set_up(AccumGrad{.n = 0}), "AccumGrad", "n is 0");
  EXPECT_ERROR(set_up(AccumGrad{.n = 1.5}), "AccumGrad", "whole");
  EXPECT_ERROR(set_up(Adam{.lr = CosineDecay{.start = 1}}), "CosineDecay", "steps");
  EXPECT_ERROR(set_up(Adam{.lr = WarmUp{.steps = 5, .then = -1}}), "WarmUp", "then");
  EXPECT_ERROR(set_up(Adam{.lr = [](const Tensor& t) { return t - 1; }}), "Adam", "lr starts at -1");
  EXPECT_ERROR(set_up(Adam{.lr = ones({2})}), "hyperparameter", "[2]");
}

TEST(Rules, LionFollowsThePaperAfterTheGradientTurns) {
  Tensor x = scalar(0.0);
  State state = setup(Lion{.lr = 1}, x);
  for (int step = 0; step < 100; ++step) std::tie(state, x) = update(state, x, scalar(1.0));
  EXPECT_TRUE(holds(update(state, x, scalar(-0.1)).second, {-101}));
}

TEST(Rules, ClipNormRefusesANonFiniteGradientUnlessAsked) {
  for (const DType dtype : kFloatTypes) {
    const Tensor x = zeros({2}, dtype);
    const Tensor bad = tensor<double>({1, kInfinity}).to(dtype);
    EXPECT_ERROR(update(setup(ClipNorm{}, x), x, bad), "ClipNorm", "infinity");
    EXPECT_FALSE(all_finite(update(setup(ClipNorm{.error_if_nonfinite = false}, x), x, bad).second).item<bool>());
    const Tensor huge = (tensor<double>({3, 4}) * (dtype == DType::f32 ? 1e30 : 1e200)).to(dtype);
    EXPECT_TRUE(holds(update(setup(ClipNorm{.max_norm = 5}, x), x, huge).second, {-3, -4}, 1e-6));
  }
}

}  // namespace
}  // namespace weft::test
