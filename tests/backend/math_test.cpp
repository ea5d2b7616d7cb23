// The accuracy of the vector functions, against <cmath> in long double. To see the measured errors, run with
// --gtest_filter='*Accuracy*' --gtest_output=json:errors.json

#include <bit>
#include <cmath>
#include <random>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct MathCase {
  const char* name;
  Tensor (*function)(const Tensor&);
  long double (*exact)(long double);
  double most_ulps;
};

std::ostream& operator<<(std::ostream& out, const MathCase& math) { return out << math.name; }

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  // The logarithms are where exp overflows, turns subnormal, and reaches zero.
  for (const T edge :
       {T{0}, Limits::denorm_min(), Limits::min(), Limits::epsilon(), T{0.5}, T{1}, T{2}, Limits::max(),
        Limits::infinity(), std::log(Limits::max()), std::log(Limits::min()), std::log(Limits::denorm_min())}) {
    for (const T value : {std::nextafter(edge, T{0}), edge, std::nextafter(edge, Limits::infinity())}) {
      values.insert(values.end(), {value, -value});
    }
  }
  return values;
}

/// Every exponent, by random bits, and then densely where the functions bend.
template <class T>
std::vector<T> whole_range() {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr int kEach = 4000;
  std::vector<T> values = special_values<T>();
  std::mt19937_64 engine(values.size());
  for (int i = 0; i < 3 * kEach; ++i) values.push_back(std::bit_cast<T>(static_cast<Bits>(engine())));
  const double subnormal = std::numeric_limits<T>::min();
  for (const double reach : {subnormal, 0.01, 1.0, 4.0, 20.0, 110.0, 750.0, 1e5}) {
    const std::vector<T> dense = sample({kEach}, DType::f64, engine(), {-reach, reach}).to_vector<T>();
    values.insert(values.end(), dense.begin(), dense.end());
  }
  return values;
}

/// The error in units of the last place. A wrong NaN, infinity or sign of zero is infinitely wrong.
template <class T>
double ulps(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(actual)) return std::isnan(rounded) == std::isnan(actual) ? 0 : kInfinity;
  if (std::signbit(actual) != std::signbit(rounded)) return kInfinity;
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : kInfinity;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

/// Checks `inputs` under every instruction set, and returns the largest error. Compiled code may read a subnormal as
/// zero and gives zero for one, so it is excused there.
template <class T>
double expect_accurate(const MathCase& math, const std::vector<T>& inputs, bool compiled) {
  std::vector<long double> exact(inputs.size());
  std::ranges::transform(inputs, exact.begin(), math.exact);
  const Tensor x = tensor(inputs);
  double overall = 0;
  for_each_instruction_set([&] {
    const std::vector<T> actual = (compiled ? jit(math.function)(x) : math.function(x)).template to_vector<T>();
    double worst = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool flushed = actual[i] == 0 && std::abs(exact[i]) < 2 * std::numeric_limits<T>::min();
      if (compiled && (flushed || std::fpclassify(inputs[i]) == FP_SUBNORMAL)) continue;
      if (const double error = ulps(actual[i], exact[i]); error > worst) std::tie(worst, at) = std::pair{error, i};
    }
    EXPECT_LE(worst, math.most_ulps) << x.dtype() << " " << math.name << "(" << inputs[at] << ") is " << actual[at]
                                     << ", not " << exact[at];
    overall = std::max(overall, worst);
  });
  return overall;
}

using Accuracy = testing::TestWithParam<MathCase>;

TEST_P(Accuracy, HoldsOverTheWholeRange) {
  RecordProperty("float32_ulps", std::to_string(expect_accurate(GetParam(), whole_range<float>(), false)));
  RecordProperty("float64_ulps", std::to_string(expect_accurate(GetParam(), whole_range<double>(), false)));
}

TEST_P(Accuracy, HoldsForNormalNumbersWhenCompiled) {
  expect_accurate(GetParam(), whole_range<float>(), true);
  expect_accurate(GetParam(), whole_range<double>(), true);
}

template <class T>
void expect_accurate_among_ordinary_values(const MathCase& math) {
  // A vector may take a slow path if any lane needs it, so each special value is tried as the only one.
  for (const T special : special_values<T>()) {
    for (const std::size_t position : {0, 13, 34}) {
      std::vector<T> inputs(35, T{0.75});
      inputs[position] = special;
      expect_accurate(math, inputs, false);
      if (testing::Test::HasFailure()) return;
    }
  }
}

TEST_P(Accuracy, HoldsForASpecialValueInALaneOrATail) {
  expect_accurate_among_ordinary_values<float>(GetParam());
  expect_accurate_among_ordinary_values<double>(GetParam());
}

long double exact_sigmoid(long double x) { return 1 / (1 + std::exp(-x)); }
long double exact_softplus(long double x) { return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))); }

INSTANTIATE_TEST_SUITE_P(, Accuracy,
                         testing::Values(MathCase{"sqrt", sqrt, sqrtl, 0.501}, MathCase{"exp", exp, expl, 2},
                                         MathCase{"expm1", expm1, expm1l, 4}, MathCase{"log", log, logl, 2},
                                         MathCase{"log1p", log1p, log1pl, 4}, MathCase{"sin", sin, sinl, 4},
                                         MathCase{"cos", cos, cosl, 4}, MathCase{"tanh", tanh, tanhl, 4},
                                         MathCase{"erf", erf, erfl, 4}, MathCase{"sigmoid", sigmoid, exact_sigmoid, 4},
                                         MathCase{"softplus", softplus, exact_softplus, 4}),
                         testing::PrintToStringParamName());

/// Whether this thread's own arithmetic gives and reads subnormals.
bool host_keeps_subnormals() {
  volatile float value = std::numeric_limits<float>::min();
  value = value / 4;
  return value * 4 == std::numeric_limits<float>::min();
}

TEST(Subnormals, AreKeptByEagerOpsAndFlushedByPlansOnEveryThread) {
  const int threads = num_threads();
  set_num_threads(3);
  const auto shrink = [](const Tensor& x) { return sin(x) * 0x1p-20; };
  const Tensor tiny = dense_copy(full({300'007}, 0x1p-120));
  for_each_instruction_set([&] {
    EXPECT_TRUE(holds(max(jit(shrink)(tiny)), {0}));
    EXPECT_TRUE(holds(min(shrink(tiny)), {0x1p-140}));
  });
  set_num_threads(threads);
}

TEST(Subnormals, TheCallersModeIsRestoredAfterAPlanEvenIfItFails) {
  const auto pick = jit([](const Tensor& x, const Tensor& index) { return take(exp(x), index); });
  pick(sample({3}), arange(3));
  EXPECT_TRUE(host_keeps_subnormals());
  EXPECT_THROW(pick(sample({3}), arange(3) + 1), Error);
  EXPECT_TRUE(host_keeps_subnormals());
}

}  // namespace
}  // namespace weft::test
