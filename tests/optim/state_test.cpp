#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace optim;

struct Model {
  Tensor weight;
  Tensor count;
  Tensor scale;
  int depth = 2;
  WEFT_FIELDS(weight, count, scale, depth)
  WEFT_TRAINABLE(weight, count)
};

Tree two_layers() {
  return {{"a.w", zeros({2}, DType::f64)}, {"a.b", zeros({1}, DType::f64)}, {"z.w", zeros({1}, DType::f64)}};
}

/// How far each element moves in `steps` updates with a gradient of -1.
Tensor moves(State state, Tree params = two_layers(), int steps = 1) {
  const Tree start = params;
  for (int step = 0; step < steps; ++step)
    std::tie(state, params) = update(state, params, tree_scale(ones_like(params), -1));
  return destructure(params).first - destructure(start).first;
}

TEST(Update, LeavesItsArgumentsUnchanged) {
  const Tensor parameter = sample({5});
  const State state = setup(Adam{}, parameter);
  const Tensor first = update(state, parameter, sample({5}, DType::f32, 1)).second;
  EXPECT_TRUE(is_equal(update(state, parameter, sample({5}, DType::f32, 1)).second, first));
  EXPECT_TRUE(is_equal(parameter, sample({5})));
  EXPECT_TRUE(holds(state.step(), {0}));
}

TEST(Update, TrainsOnlyTheParametersOfAUsersType) {
  const Model model{.weight = ones({2}), .count = scalar(7), .scale = scalar(2.0), .depth = 3};
  const Model slopes{.weight = tensor<float>({4, -4}), .count = scalar(100), .scale = scalar(100.0)};
  const Model next = update(setup(AdamW{.lr = 0.5, .weight_decay = 0}, model), model, slopes).second;
  EXPECT_TRUE(is_close(next.weight, tensor<float>({0.5, 1.5})));
  EXPECT_TRUE(is_equal(next.count, scalar(7)));
  EXPECT_TRUE(is_equal(next.scale, scalar(2.0)));
  EXPECT_EQ(next.depth, 3);
}

TEST(Update, TakesAModelWithoutParameters) {
  EXPECT_TRUE(update(setup(Chain{ClipNorm{}, Adam{}}, Tree()), Tree(), Tree()).second.empty());
}

TEST(Update, MovesTiedParametersOnce) {
  const Tensor shared = tied(zeros({2}));
  const Tree params{{"a", shared}, {"b", zeros({2})}, {"c", shared}};
  const Tree slopes = grad([](const Tree& p) { return 3 * sum(p.at("a")) + 13 * sum(p.at("c")); })(params);
  const State state = setup(Descent{.lr = 1}, params);
  const Tree next = update(state, params, slopes).second;
  EXPECT_TRUE(holds(next.at("a"), {-16, -16}));
  EXPECT_TRUE(are_tied(next.at("a"), next.at("c")));
  EXPECT_TRUE(holds(update(freeze(state, "c"), params, slopes).second.at("a"), {0, 0}));
  EXPECT_ERROR(update(state, params, untied(slopes)), "\"a\" and \"c\"", "tied");
}

TEST(Update, MatchesLeavesByPathInAnyOrder) {
  const Tree params{{"a", zeros({1})}, {"b", zeros({2})}};
  const Tree swapped{{"b", full({2}, 2.0)}, {"a", ones({1})}};
  const State state = setup(Descent{.lr = 1}, params);
  EXPECT_TRUE(trees_close(update(state, params, swapped).second, tree_scale(swapped, -1), 0));
  EXPECT_TRUE(trees_close(update(state, swapped, swapped).second, params, 0));
}

TEST(Update, NamesALeafThatDoesNotMatch) {
  const Tree params{{"layer.weight", ones({2, 3})}};
  const Tree renamed{{"layer.bias", ones({2, 3})}};
  const Tree reshaped{{"layer.weight", ones({3})}};
  const State state = setup(Adam{}, params);
  EXPECT_ERROR(update(state, params, renamed), "layer.weight", "bias");
  EXPECT_ERROR(update(state, renamed, renamed), "layer.weight", "bias");
  EXPECT_ERROR(update(state, params, reshaped), "layer.weight", "[2, 3]", "[3]");
  EXPECT_ERROR(update(state, reshaped, reshaped), "layer.weight", "[2, 3]", "[3]");
  EXPECT_ERROR(update(State(), params, params), "optim::setup");
}

TEST(Update, AnUndefinedGradientSkipsItsLeafButZerosDoNot) {
  const Tensors params{ones({1}), ones({1})};
  const Rule rule = Chain{WeightDecay{.lambda = 0.5}, Momentum{.lr = 1}};
  const auto [state, next] = update(setup(rule, params), params, Tensors{Tensor(), zeros({1})});
  EXPECT_TRUE(holds(concat(next), {1, 0.5}));
  EXPECT_TRUE(holds(*find(state, "1.counts"), {0, 1}));
}

TEST(Update, IsDifferentiableInItsHyperparametersAndGradients) {
  const auto after_training = [](const Tensor& knobs) {
    Tensor x = tensor<double>({1, -2}) * knobs[1];
    State state = setup(Chain{ClipNorm{.max_norm = 1}, Adam{.lr = knobs[0], .beta1 = knobs[2]}}, x);
    for (int step = 0; step < 3; ++step) std::tie(state, x) = update(state, x, sin(x) + x);
    return sum(square(x));
  };
  check_grads(after_training, tensor<double>({0.1, 0.7, 0.6}), {.order = 2});
  const auto slopes_at = [&](double beta1) { return grad(after_training)(tensor<double>({0.1, 0.7, beta1})); };
  EXPECT_TRUE(is_close(slopes_at(0), slopes_at(1e-10), 1e-7));
}

TEST(Freeze, KeepsAParameterAndItsStateUntilThawed) {
  const State frozen = freeze(setup(Adam{.lr = 1, .eps = 0}, two_layers()), "a");
  EXPECT_TRUE(holds(moves(frozen, two_layers(), 2), {0, 0, 0, 2}, 1e-12));
  const State later = update(frozen, two_layers(), ones_like(two_layers())).first;
  EXPECT_TRUE(holds(*find(later, "0.moments.a.w.mean"), {0, 0}));
  // The bias correction of a thawed parameter starts at its own first update.
  EXPECT_TRUE(holds(slice(moves(thaw(later, "a.w")), 0, 0, 3), {1, 1, 0}, 1e-12));
  EXPECT_TRUE(holds(moves(freeze(frozen)), {0, 0, 0, 0}));
  EXPECT_TRUE(holds(moves(thaw(frozen)), {1, 1, 1, 1}, 1e-12));
}

TEST(Freeze, TakesSeveralPathsOrAPredicate) {
  const State state = setup(Descent{.lr = 1}, two_layers());
  EXPECT_TRUE(holds(moves(freeze(state, {"a.b", "z"})), {1, 1, 0, 0}));
  EXPECT_TRUE(holds(moves(freeze(state, [](const std::string& path) { return path.ends_with(".w"); })), {0, 0, 1, 0}));
  EXPECT_ERROR(freeze(state, "a.x"), "optim::freeze", "a.x", "w, b");
}

TEST(Freeze, KeepsAGradientOutOfTheGlobalNorm) {
  EXPECT_TRUE(holds(moves(freeze(setup(ClipNorm{.max_norm = 0.5}, two_layers()), "a")), {0, 0, 0, 0.5}, 1e-6));
}

TEST(Adjust, SetsAHyperparameterOnAPathThroughAChainAndKeepsTheState) {
  State state = setup(Chain{ClipGrad{}, Momentum{.lr = 1, .momentum = 0.5}}, two_layers());
  state = update(state, two_layers(), tree_scale(ones_like(two_layers()), -1)).first;
  EXPECT_TRUE(holds(moves(adjust(state, {{"lr", 2}})), {3, 3, 3, 3}));
  const State mixed = adjust(state, "z", {{"lr", 4}, {"clip_value", 0.25}});
  EXPECT_TRUE(holds(moves(mixed), {1.5, 1.5, 1.5, 3}));
  EXPECT_TRUE(holds(stack({mixed.hyperparameter("lr"), mixed.hyperparameter("lr", "z.w")}), {1, 4}));
}

TEST(Adjust, NeedsNoNewTrace) {
  const auto step = jit(&update<Tree>);
  const Tree params = two_layers();
  State state = setup(Descent{.lr = 0.5}, params);
  for (const double lr : {1.0, 2.0, 3.0}) {
    state = adjust(adjust(state, {{"lr", lr}}), lr == 2 ? "a.b" : "z", {{"lr", 0}});
    EXPECT_TRUE(holds(step(state, params, ones_like(params)).second.at("a.w"), {-lr, -lr}));
    EXPECT_TRUE(holds(step(setup(Descent{.lr = lr}, params), params, ones_like(params)).second.at("z.w"), {-lr}));
  }
  EXPECT_EQ(step.stats().traces, 1);
}

TEST(Adjust, WorksOnATracedValue) {
  const auto step = jit([](const State& state, const Tensor& lr) { return moves(adjust(state, "a", {{"lr", lr}})); });
  EXPECT_TRUE(holds(step(setup(Descent{.lr = 1}, two_layers()), scalar(3.0F)), {3, 3, 3, 1}));
}

TEST(Adjust, SwitchesBetweenSchedulesAndValues) {
  const State scheduled = setup(Descent{.lr = ExponentialDecay{.start = 4, .gamma = 0.5}}, two_layers());
  const State mixed = adjust(scheduled, "z", {{"lr", 1}});
  EXPECT_TRUE(holds(moves(mixed, two_layers(), 2), {6, 6, 6, 2}));
  const auto rising = [](const Tensor& t) { return t + 10; };
  EXPECT_TRUE(holds(moves(adjust(mixed, "a.b", {{"lr", rising}}), two_layers(), 2), {6, 6, 21, 2}));
}

TEST(Adjust, RefusesAnUnknownNameAndABadValue) {
  const State state = setup(RMSProp{}, two_layers());
  EXPECT_ERROR(adjust(state, {{"rate", 1}}), "optim::adjust", "rate", "alpha, eps, lr");
  EXPECT_ERROR(adjust(state, {{"centered", 1}}), "centered");
  EXPECT_ERROR(adjust(state, {{"alpha", 2}}), "RMSProp", "alpha is 2");
}

TEST(Chain, WithoutRulesSubtractsTheGradient) { EXPECT_TRUE(holds(moves(setup(Chain{}, two_layers())), {1, 1, 1, 1})); }

TEST(AccumGrad, HoldsBackLaterRulesAndTheirSchedules) {
  const Rule rule = Chain{AccumGrad{.n = 2}, WeightDecay{.lambda = 1}, Descent{.lr = StepDecay{0.5, 1, 0.5}}};
  const State state = setup(rule, two_layers());
  for (const auto& [steps, moved] : {std::pair{1, 0.0}, {2, 0.5}, {3, 0.5}, {4, 0.625}}) {
    EXPECT_TRUE(holds(moves(state, two_layers(), steps)[0], {moved})) << steps;
  }
}

TEST(PerPath, GivesEachParameterTheFirstRuleThatChoosesIt) {
  const Rule rule = PerPath{{"a.b", Descent{.lr = 2}}, {"a", Momentum{.lr = 3}}, {"", Descent{.lr = 5}}};
  EXPECT_TRUE(holds(moves(setup(rule, two_layers())), {3, 3, 2, 5}));
  EXPECT_TRUE(holds(moves(setup(Chain{ClipNorm{.max_norm = 1}, rule}, two_layers())), {1.5, 1.5, 1, 2.5}, 1e-6));
  EXPECT_ERROR(adjust(setup(rule, two_layers()), "z", {{"momentum", 0.5}}), "momentum");
}

TEST(PerPath, RefusesAParameterOrAnEntryThatIsLeftOver) {
  EXPECT_ERROR(setup(PerPath{{"a", Adam{}}}, two_layers()), "PerPath", "z.w");
  EXPECT_ERROR(setup(PerPath{{"", Adam{}}, {"a", Adam{}}}, two_layers()), "PerPath", "entry 1");
  EXPECT_ERROR(setup(PerPath{{"b", Adam{}}, {"", Adam{}}}, two_layers()), "PerPath", "\"b\"");
}

TEST(MixedPrecision, AddsUpChangesThatAHalfTypeWouldLose) {
  const Tree params{{"w", ones({2}, DType::bf16)}};
  const Descent small{.lr = 1.0 / 1024};
  EXPECT_TRUE(holds(moves(setup(small, params), params, 64), {0, 0}));
  EXPECT_TRUE(holds(moves(setup(MixedPrecision{small}, params), params, 64), {0.0625, 0.0625}));
  EXPECT_ERROR(setup(Chain{MixedPrecision{small}}, params), "MixedPrecision", "around");
  EXPECT_ERROR(setup(MixedPrecision(small, DType::f16), params), "MixedPrecision", "float16");
}

TEST(MixedPrecision, FollowsAParameterThatWasChangedFromOutside) {
  const Tensor start = ones({2}, DType::c64);
  const State state = setup(MixedPrecision(Descent{.lr = 1}, DType::f64), start);
  EXPECT_EQ(find(state, "master")->dtype(), DType::f64);
  EXPECT_TRUE(is_equal(update(state, start * 5, start).second, start * 4));
}

/// Divides by a curvature, and by the number of updates so far.
struct Newton {
  Number damping = 1;
  WEFT_FIELDS(damping)

  void check() const { damping.require_non_negative(); }
  static Tree init(const Tensor& parameter) { return {{"total", zeros_like(parameter)}}; }
  Update apply(const Input& in) const {
    const Tensor change = in.gradient / (in.extra[0] + damping) / in.count;
    return {change, {{"total", in.state.at("total") + change}}};
  }
};

struct PlainRate {
  double rate;
  Update apply(const Input& in) const { return {in.gradient * rate}; }
};

struct PartlyListed {
  Number lr = 1;
  bool flips = false;
  WEFT_FIELDS(lr)
  Update apply(const Input& in) const { return {in.gradient * (flips ? -lr : lr)}; }
};

struct Forgetful {
  static Tree init(const Tensor& parameter) { return {{"kept", parameter}}; }
  static Update apply(const Input& in) { return {in.gradient}; }
};

struct Summing {
  static Update apply(const Input& in) { return {sum(in.gradient)}; }
};

TEST(UserRules, GetHyperparametersStateCountsAndExtraTrees) {
  Tensor x = zeros({2});
  State state = adjust(setup(Newton{}, x), {{"damping", 2}});
  for (int step = 0; step < 2; ++step) std::tie(state, x) = update(state, x, ones({2}), tensor<float>({0, 2}));
  EXPECT_TRUE(holds(x, {-0.75, -0.375}));
  EXPECT_TRUE(holds(*find(state, "0.moments.total"), {0.75, 0.375}));
  EXPECT_ERROR(setup(Newton{.damping = -1}, x), "Newton", "damping");
}

TEST(UserRules, AFieldThatIsNotListedNeverGoesStale) {
  for (const double rate : {1.0, 2.0}) {
    EXPECT_TRUE(holds(moves(setup(PlainRate{rate}, two_layers()))[0], {rate}));
    EXPECT_TRUE(holds(moves(setup(PartlyListed{.flips = rate == 2}, two_layers()))[0], {rate == 2 ? -1.0 : 1.0}));
  }
}

TEST(UserRules, AWrongResultNamesTheRuleAndThePath) {
  EXPECT_ERROR(moves(setup(Forgetful{}, two_layers())), "Forgetful", "a.w", "kept");
  EXPECT_ERROR(moves(setup(Summing{}, two_layers())), "Summing", "a.w", "[2]");
}

struct Unlisted {
  Number lr, factor;
  WEFT_FIELDS(lr)
  Update apply(const Input& in) const { return {lr * factor * in.gradient}; }
};

TEST(UserRules, NeverRunWithTheUnlistedFieldsOfAnother) {
  for (const double factor : {2.0, 5.0}) {
    EXPECT_TRUE(holds(update(setup(Unlisted{1, factor}, zeros({1})), zeros({1}), ones({1})).second, {-factor}));
  }
}

TEST(OptimiserState, ItsTensorsDoNotDependOnTheOrderOfTheChildren) {
  const auto trained = [](const Tree& params) {
    const State state = freeze(adjust(setup(Adam{}, params), "a", {{"lr", 9}}), "b");
    return to_tree(update(state, params, params).first);
  };
  const Tree one = trained({{"a", ones({2})}, {"b", ones({1})}});
  const Tree other = trained({{"b", ones({1})}, {"a", ones({2})}});
  for (const auto& [path, leaf] : one.leaves()) EXPECT_TRUE(is_equal(leaf, other.at(path))) << path;
}

TEST(OptimiserState, AScheduleMovesOnWhenAnyOfItsParametersDoes) {
  const Tree params{{"a", zeros({1})}, {"b", zeros({1})}};
  const Chain rule{PerPath{{"a", AccumGrad{4}}, {"", Chain{}}}, Descent{ExponentialDecay{1, 0.5}}};
  EXPECT_TRUE(holds(update(setup(rule, params), params, params).first.hyperparameter("lr"), {0.5}));
}

TEST(OptimiserState, HyperparametersThatLimitEachOtherAreCheckedTogether) {
  EXPECT_ERROR(setup(Rprop{.min_size = 5, .max_size = 1}, ones({1})), "Rprop", "max_size - min_size");
  const State wide = adjust(setup(Rprop{}, ones({1})), {{"min_size", 60}, {"max_size", 100}});
  EXPECT_TRUE(holds(adjust(wide, {{"min_size", 70}}).hyperparameter("min_size"), {70}));
  EXPECT_ERROR(adjust(wide, {{"max_size", 55}}), "Rprop", "max_size - min_size");
}

TEST(Update, ClipNormScalesAHugeGradientToASmallNorm) {
  const Tensor next = update(setup(ClipNorm{1e-3}, zeros({2})), zeros({2}), tensor({3e35F, 4e35F})).second;
  EXPECT_TRUE(is_close(next * -1000, tensor({0.6F, 0.8F})));
}

TEST(OptimiserState, PrintsEachParametersRules) {
  const State state = freeze(setup(Chain{ClipGrad{}, Descent{.lr = 0.5}}, two_layers()), "z");
  EXPECT_TRUE(mentions(to_string(state), {"a.b: ClipGrad(clip_value = 10), Descent(lr = 0.5)\n", "0.5), frozen"}));
}

TEST(OptimiserState, ItsScalarWorkDoesNotGrowWithTheNumberOfParameters) {
  const auto kernels = [](int count) {
    Tensors params;
    for (int leaf = 0; leaf < count; ++leaf) params.push_back(ones({300 + leaf}));
    const auto step = jit(&update<Tensors>);
    step(setup(Adam{}, params), params, params);
    return step.stats().kernels;
  };
  EXPECT_EQ(kernels(30), kernels(20) + 10);
}

}  // namespace
}  // namespace weft::test
