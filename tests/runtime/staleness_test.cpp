// A cached trace gives what the function would give now, or throws.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Calls `f` until no check is due, so that only a Watch can notice the next change.
void use_five_times(const auto& f) {
  for (int call = 0; call < 5; ++call) f(ones({2}));
}

TEST(CapturedTensors, AreSeenAgainAfterAnAssignment) {
  Tensor scale = scalar(2.F);
  Tree tree{{"shift", tensor({1.F, 2.F})}};
  auto list = std::make_unique<std::vector<Tensor>>(1, ones({2}));
  const auto f = jit([&](const Tensor& x) { return x * (scale * 10) + tree.at("shift") * list->at(0); });
  use_five_times(f);
  EXPECT_EQ(f.stats().traces, 1);
  scale += 1;
  EXPECT_TRUE(holds(f(ones({2})), {31, 32}));
  EXPECT_TRUE(mentions(f.stats().retrace_reason, {"captured", "assigned"}));
  use_five_times(f);
  tree.set("shift", tensor({5.F, 6.F}));
  EXPECT_TRUE(holds(f(ones({2})), {35, 36}));
  use_five_times(f);
  list = std::make_unique<std::vector<Tensor>>(1, zeros({2}));
  EXPECT_TRUE(holds(f(ones({2})), {30, 30}));
  EXPECT_EQ(f.stats().traces, 4);
  EXPECT_EQ(f.stats().cached, 1);
}

TEST(CapturedTensors, AreWatchedThroughOtherTransforms) {
  Tensor scale = scalar(2.F);
  const auto inner = jit([&](const Tensor& x) { return x * scale; });
  const auto step = [&](const Tensor& y) { return std::pair{vmap(inner)(y), y}; };
  const auto f = jit([&](const Tensor& x) { return scan(step, x, 2).first; });
  use_five_times(inner);
  use_five_times(f);
  scale = scalar(3.F);
  EXPECT_TRUE(holds(f(ones({2})), {9, 9}));
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return sum(inner(x)); })(ones({2})), {3, 3}));
}

TEST(CapturedTensors, AreNotTheArgumentsOrTheLocals) {
  Tensor x = ones({2});
  const auto f = jit([](const Tensor& y) { return y + arange(2); });
  for (int call = 0; call < 20; ++call) x = f(x);
  EXPECT_TRUE(holds(x, {1, 21}));
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(CapturedTensors, OfATrainersLossAndOfItsOwnAreWatched) {
  Tensor weight = scalar(1.F);
  const auto loss = [&](const Tensor& p, const Tensor& y) { return weight * nn::mse(p, y); };
  Trainer trainer(nn::Dense(1, 1, {.bias = false}), {{"weight", ones({1, 1})}}, {}, optim::Descent{.lr = 0.25}, loss);
  const auto predict = jit([&](const Tensor& x) { return x * trainer.params().at("weight")[0]; });
  use_five_times(predict);
  use_five_times([&](const Tensor&) { trainer.evaluate(ones({1, 1}), zeros({1, 1})); });
  trainer.step(ones({1, 1}), zeros({1, 1}));
  EXPECT_TRUE(holds(predict(ones({2})), {0.5, 0.5}));
  weight = scalar(8.F);
  EXPECT_TRUE(holds(trainer.evaluate(ones({1, 1}), zeros({1, 1})), {2}));
}

TEST(CapturedViews, AreReadAtEachCallWithoutAnotherTrace) {
  std::array<float, 2> host{1, 2};
  const Tensor live = view(host.data(), {2});
  const auto step = [=](const Tensor& y) { return std::pair{y * live[0], y}; };
  const auto f = jit([=](const Tensor& x) { return scan(step, x * live, 2).first; });
  use_five_times(f);
  host[0] = 3;
  EXPECT_TRUE(holds(f(ones({2})), {27, 18}));
  EXPECT_EQ(f.stats().traces, 1);
}

TEST(CapturedViews, ThatWereComputedWithAreCompared) {
  std::array<float, 2> host{1, 2};
  const Tensor live = view(host.data(), {2});
  const auto f = jit([=](const Tensor& x) { return x * square(live) + live[1].item<float>(); });
  use_five_times(f);
  EXPECT_EQ(f.stats().traces, 1);
  host = {3, 4};
  EXPECT_TRUE(holds(f(ones({2})), {13, 20}));
}

TEST(CapturedViews, ThatTheFunctionMakesMayMoveOrEnd) {
  std::vector<float> host{1, 2};
  const auto f = jit([&](const Tensor& x) {
    const std::vector<float> local{10, 20};
    return x * view(host.data(), {2}) + view(local.data(), {2});
  });
  use_five_times(f);
  host = std::vector<float>{3, 4};
  EXPECT_TRUE(holds(f(ones({2})), {13, 24}));
}

TEST(CapturedNumbers, ThatChangeAreCaughtAtDoublingIntervals) {
  double scale = 2;
  int runs = 0;
  const auto f = jit([&](const Tensor& x) { return ++runs, x * scale; });
  for (int call = 0; call < 15; ++call) f(ones({2}));
  EXPECT_EQ(runs, 4);
  EXPECT_EQ(f.stats().traces, 1);
  scale = 3;
  EXPECT_ERROR(f(ones({2})), "jit", "captured number", "argument", "clear_cache");
  EXPECT_TRUE(holds(f(ones({2})), {3, 3}));
  scale = 4;
  f.clear_cache();
  EXPECT_TRUE(holds(f(ones({2})), {4, 4}));
}

TEST(CapturedNumbers, AreCaughtInALossAScheduleAndAKeyThatMovesOn) {
  double factor = 1;
  const auto loss = [&](const Tensor& p, const Tensor& y) { return factor * nn::mse(p, y); };
  Trainer trainer(nn::Dense(1, 1, {.bias = false}), {{"weight", ones({1, 1})}}, {}, optim::Descent{}, loss);
  const Tensor w = ones({1, 1});
  const optim::State state = optim::setup(optim::Descent{.lr = [&](const Tensor& t) { return t * 0 + factor; }}, w);
  trainer.step(w, w);
  optim::update(state, w, w);
  factor = 2;
  EXPECT_ERROR(trainer.step(w, w), "Trainer", "captured number");
  EXPECT_EQ(trainer.steps(), 1);
  EXPECT_ERROR(optim::update(state, w, w), "optim::update", "captured number");

  Tensor key = random::key(0);
  const auto noisy = jit([&](const Tensor& x) { return x + random::normal(key = random::fold_in(key, 1), {2}); });
  noisy(ones({2}));
  EXPECT_ERROR(noisy(ones({2})), "something else");
}

TEST(CapturedTrees, AreFollowedThroughSwapsAndNewChildren) {
  Tree a{{"w", scalar(2.F)}};
  Tree b{{"w", scalar(5.F)}};
  const auto f = jit([&](const Tensor& x) { return x * a.at("w") + (a.contains("twice") ? x * a.at("w") : x * 0); });
  for (int call = 0; call < 4; ++call) f(ones({}));
  std::swap(a, b);
  EXPECT_TRUE(holds(f(ones({})), {5}));
  for (int call = 0; call < 3; ++call) f(ones({}));
  a.set("twice", true);
  EXPECT_TRUE(holds(f(ones({})), {10}));
}

struct WithCounter {
  Tensor w;
  float listed;
  int step;
  WEFT_FIELDS(w, listed)
};

TEST(UnlistedFields, AreSeenInPlaceOfPaddingAndAfterHarmlessChanges) {
  const auto f = jit([](const WithCounter& s) { return s.step < 20 ? s.w : s.w * 2; });
  for (int step = 0; step < 23; ++step) EXPECT_TRUE(holds(f(WithCounter{ones({}), 0, step}), {step < 20 ? 1.0 : 2.0}));
}

struct WithUnlisted {
  Tensor x;
  double scale;
  std::vector<int> sizes;
  WEFT_FIELDS(x)
};

TEST(UnlistedFields, CauseATraceOnlyIfTheyMatter) {
  const auto f = jit([](const WithUnlisted& s) { return s.x * s.scale; });
  std::vector<WithUnlisted> copies(40, {ones({1}), 2, {3, 4}});
  for (const WithUnlisted& copy : copies) f(copy);
  EXPECT_LE(f.stats().traces, 4);
  copies[0].scale = 3;
  EXPECT_TRUE(holds(f(copies[0]), {3}));
  EXPECT_TRUE(holds(f(copies[1]), {2}));
}

TEST(Executable, StaysASnapshotOfWhatItCaptured) {
  float host = 2;
  Tensor shift = scalar(1.F);
  const Tensor live = view(&host, {});
  Executable f = compile([&](const Tree&, const Tensor& x) { return x * live + shift; }, Tree(), placeholder({}));
  host = 5;
  shift = scalar(7.F);
  std::array<float, 1> x{1};
  f.run({x}, {x}).check();
  EXPECT_EQ(x[0], 3);
}

TEST(Executable, RefusesDropoutWhoseKeyNeverChanges) {
  const nn::Chain model{nn::AlphaDropout(0.5)};
  const Tree state = nn::setup(random::key(0), model).state;
  const Tensor x = placeholder({8});
  const auto captured = [&](const Tree&, const Tensor& in) { return model(in, {}, state).first; };
  const auto weighted = [&](const Tree& own, const Tensor& in) { return model(in, {}, own).first; };
  const auto looped = [](const Tensor& key, const Tensor& in) {
    return scan([&](const Tensor& y) { return std::pair{nn::dropout(key, y, 0.5), y}; }, in, 2).first;
  };
  EXPECT_ERROR(compile(captured, Tree(), x), "dropout", "testmode");
  EXPECT_ERROR(compile(weighted, state, x), "dropout");
  EXPECT_ERROR(compile(looped, random::key(0), x), "dropout");
  EXPECT_EQ(compile(weighted, nn::testmode(state), x).outputs().size(), 1);
  const auto keyed = [&](const Tree&, const Tensor& key, const Tensor& in) { return looped(key, in); };
  EXPECT_EQ(compile(keyed, Tree(), random::key(0), x).inputs().size(), 2);
}

}  // namespace
}  // namespace weft::test
