#include <bit>
#include <cmath>

#include "backend/cpu/runtime/isa.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Every finite number of a half type that is not negative, in rising order, by the format's definition.
std::vector<double> every_number(DType dtype) {
  const FloatInfo info = finfo(dtype);
  std::vector<double> numbers;
  for (double x = 0; x <= info.max;
       x += std::exp2(std::floor(std::log2(std::max(x, info.smallest_normal)))) * info.eps) {
    numbers.push_back(x);
  }
  return numbers;
}

using Half = testing::TestWithParam<DType>;

TEST_P(Half, RoundsToTheNearestAndHalvesToEven) {
  const std::vector<double> numbers = every_number(GetParam());
  std::vector<float> given;
  std::vector<double> expected;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const bool is_last = i + 1 == numbers.size();
    const double next = is_last ? kInfinity : numbers[i + 1];
    const auto middle =
        static_cast<float>(numbers[i] + (is_last ? numbers[i] - numbers[i - 1] : next - numbers[i]) / 2);
    given.insert(given.end(), {static_cast<float>(numbers[i]), std::nextafter(middle, 0.0F), middle,
                               std::nextafter(middle, INFINITY)});
    expected.insert(expected.end(), {numbers[i], numbers[i], i % 2 == 0 ? numbers[i] : next, next});
  }
  given.insert(given.end(), {INFINITY, NAN, std::bit_cast<float>(0x7F800001), std::bit_cast<float>(0x7FFFFFFF)});
  expected.insert(expected.end(), {kInfinity, kNaN, kNaN, kNaN});
  for (const std::string& name : detail::cpu::instruction_sets()) {
    const detail::cpu::InstructionSetOverride chosen(name);
    EXPECT_TRUE(holds(tensor(given).to(GetParam()), expected)) << name;
    EXPECT_TRUE(holds(-(-tensor(given)).to(GetParam()), expected)) << name;
  }
  for (std::size_t i = 0; i + 3 < given.size(); ++i)
    ASSERT_EQ(Scalar(given[i]).to(GetParam()).as<double>(), expected[i]);
}

TEST_P(Half, StepsToEveryNeighbour) {
  const Tensor all = tensor(every_number(GetParam())).to(GetParam());
  const Tensor lower = slice(all, 0, 0, -1);
  const Tensor upper = slice(all, 0, 1, all.size());
  EXPECT_TRUE(is_equal(nextafter(lower, kInfinity), upper));
  EXPECT_TRUE(is_equal(nextafter(upper, 0), lower));
  EXPECT_TRUE(is_equal(nextafter(-lower, -kInfinity), -upper));
  const Tensor x = tensor({kInfinity, finfo(GetParam()).max, 1.0, 1.0, kNaN}).to(GetParam());
  const Tensor target = tensor({0.0, kInfinity, 1.0, kNaN, 1.0}).to(GetParam());
  EXPECT_TRUE(holds(nextafter(x, target), {finfo(GetParam()).max, kInfinity, 1, kNaN, kNaN}));
}

TEST_P(Half, AccumulatesInFloat32) {
  const auto totals = [](const Tensor& x) {
    const Tensor first = zeros(x.shape(), DType::i64);
    return stack({sum(x), matmul(x, x), vecdot(x, x), cumulative_sum(x)[-1],
                  scatter_add(zeros({1}, x.dtype()), first, x, 0)[0]});
  };
  const Tensor x = dense_copy(ones({4096}, GetParam()));
  EXPECT_TRUE(is_equal(totals(x), full({5}, 4096, GetParam())));
  EXPECT_TRUE(is_equal(jit(totals)(x), full({5}, 4096, GetParam())));
  EXPECT_TRUE(holds(grad([&](const Tensor& w) { return sum(w * x); })(ones({}, GetParam())), {4096}));
}

TEST_P(Half, OverflowsOnlyWhereTheResultDoes) {
  const Tensor x = dense_copy(full({1 << 17}, 64, GetParam()));
  EXPECT_TRUE(holds(mean(x), {64}));
  EXPECT_TRUE(holds(var(concat({x, -x})), {4096}));
  EXPECT_TRUE(holds(linalg::norm(concat({x, x})), {32768}));
  EXPECT_TRUE(holds(nn::mse(x, zeros_like(x)), {4096}));
  EXPECT_TRUE(holds(sum(softmax(x)), {1}));
  EXPECT_TRUE(holds(logsumexp(x), {64 + 17 * std::log(2)}, finfo(GetParam()).eps));
  EXPECT_TRUE(holds(sum(grad([](const Tensor& y) { return max(y); })(x)), {1}));
}

TEST_P(Half, TellsApartMoreLabelsThanItCanCount) {
  const Tensor labels = tensor<std::int64_t>({4097});
  EXPECT_TRUE(holds(nn::cross_entropy(one_hot(labels, 5000, GetParam()) * 64, labels), {0}, 1e-20));
}

TEST_P(Half, RoundsEveryStepOfALoop) {
  const auto step = [](const Tensor& carry, const Tensor& x) { return std::pair{carry * 0.75 + x, carry}; };
  const Tensor xs = sample({30, 5}, GetParam());
  Tensor expected = zeros({5}, GetParam());
  for (const Tensor& x : unstack(xs)) expected = step(expected, x).first;
  EXPECT_TRUE(is_equal(scan(step, zeros({5}, GetParam()), xs).first, expected));
}

TEST_P(Half, DrawsRandomNumbers) {
  const Tensor fractions = random::uniform(random::key(1), {100000}, GetParam());
  EXPECT_EQ(fractions.dtype(), GetParam());
  EXPECT_TRUE(holds(stack({min(fractions), max(fractions)}), {0, 1 - finfo(GetParam()).eps / 2}));
  const Tensor noise = random::normal(random::key(2), {100000}, GetParam());
  EXPECT_TRUE(is_close(stack({mean(noise), var(noise)}), tensor({0, 1}).to(GetParam()), 0.02));
  EXPECT_TRUE(holds(mean(random::bernoulli(random::key(3), full({100000}, 0.25, GetParam()))), {0.25}, 0.01));
}

TEST_P(Half, AdamDoesNotMoveWithoutAGradient) {
  const Tensor start = sample({7}, GetParam());
  const optim::State state = optim::setup(optim::Adam{.lr = 0.25}, start);
  EXPECT_TRUE(is_equal(optim::update(state, start, zeros_like(start)).second, start));
  // The square of this gradient is 0 in float16.
  EXPECT_TRUE(is_close(optim::update(state, start, full_like(start, 1e-4)).second, start - 0.25));
}

TEST_P(Half, TrainsAModel) {
  const nn::Chain model{nn::Dense(4, 16), tanh, nn::Dense(16, 2)};
  const auto [params, state] = nn::setup(random::key(0), model, {.dtype = GetParam()});
  const Tensor x = sample({32, 4}, GetParam());
  const Tensor labels = (sum(x, 1) > 0).to(DType::i64);
  Trainer trainer(model, params, state, optim::Adam{.lr = 0.03}, nn::cross_entropy);
  for (int step = 0; step < 100; ++step) trainer.step(x, labels);
  EXPECT_LT(trainer.step(x, labels).item<double>(), 0.05);
  EXPECT_EQ(trainer.params().at("0.weight").dtype(), GetParam());
}

TEST_P(Half, PrintsAndRefusesFiniteDifferences) {
  const Tensor x = tensor({1.5, -kInfinity}).to(GetParam());
  EXPECT_EQ(to_string(x), "[ 1.5, -inf] " + to_string(GetParam()) + "[2]");
  EXPECT_ERROR(check_grads(sin, x), "check_grads", "half types");
}

INSTANTIATE_TEST_SUITE_P(, Half, testing::ValuesIn(kHalfTypes), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
