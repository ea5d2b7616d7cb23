#include <cmath>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Reduction {
  const char* name;
  Tensor (*op)(const Tensor&, const Axes&, ReduceOptions);
  long double start;
  long double (*combine)(long double, long double);
};

constexpr Reduction kSum{"sum", sum, 0, [](long double a, long double b) { return a + b; }};
constexpr Reduction kMax{"max", max, -kInfinity,
                         [](long double a, long double b) { return a > b || std::isnan(a) ? a : b; }};
constexpr Reduction kMin{"min", min, kInfinity,
                         [](long double a, long double b) { return a < b || std::isnan(a) ? a : b; }};

std::vector<double> plain_reduce(const Reduction& reduction, const Tensor& x, const std::vector<int>& axes) {
  const std::vector<std::int64_t> sizes(x.shape().begin(), x.shape().end());
  // How far a step on each axis moves in the result.
  std::vector<std::int64_t> strides(sizes.size());
  std::int64_t count = 1;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) != 0) continue;
    strides[axis] = count;
    count *= sizes[axis];
  }
  std::vector<long double> totals(count, reduction.start);
  std::int64_t position = 0;
  for (const double value : x.to_vector<double>()) {
    std::int64_t target = 0;
    std::int64_t rest = position++;
    for (std::size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis]) target += rest % sizes[axis] * strides[axis];
    totals[target] = reduction.combine(totals[target], value);
  }
  return {totals.begin(), totals.end()};
}

void expect_reduces(const Reduction& reduction, const Tensor& x, const std::vector<int>& axes, double tolerance = 0) {
  SCOPED_TRACE(testing::Message() << reduction.name << " of " << x.spec() << " over " << Shape(axes));
  const std::vector<double> expected = plain_reduce(reduction, x, axes);
  const auto f = [&](const Tensor& input) { return reduction.op(input, axes, {}); };
  // The negations give the compiled reduction a producer to fuse with.
  const auto fused = [&](const Tensor& negated) { return f(-negated); };
  for_each_instruction_set([&] {
    EXPECT_TRUE(holds(f(x), expected, tolerance)) << "eager";
    EXPECT_TRUE(holds(jit(fused)(-x), expected, tolerance)) << "compiled";
  });
}

void expect_reduces_every_subset_of_axes(const Tensor& x) {
  for (int subset = 1; subset < 1 << x.rank(); ++subset) {
    std::vector<int> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((subset >> axis & 1) != 0) axes.push_back(axis);
    }
    for (const Reduction& reduction : {kSum, kMax, kMin}) expect_reduces(reduction, x, axes);
  }
}

/// Integers small enough that their sums are exact in any order.
Tensor whole_numbers(const Shape& shape, DType dtype) { return sample(shape, DType::i32, 0, {-999, 999}).to(dtype); }

TEST(Reduction, IsRightOverEverySubsetOfAxes) {
  for (const Shape& shape : {Shape{3, 5, 2, 19}, Shape{37, 1, 3}, Shape{2, 67, 33}}) {
    for (const DType dtype : kFloatTypes) expect_reduces_every_subset_of_axes(whole_numbers(shape, dtype));
  }
}

TEST(Reduction, IsRightForLongRowsAndColumns) {
  for (const Shape& shape : {Shape{3, 4099}, Shape{4099, 3}, Shape{2, 9001, 2}}) {
    for (const DType dtype : kFloatTypes) expect_reduces_every_subset_of_axes(whole_numbers(shape, dtype));
  }
}

TEST(Reduction, IsRightAtEveryShortLength) {
  for (int length = 1; length <= 70; ++length) {
    // Values of one sign show a tail that is padded with zeros.
    const Tensor x = abs(whole_numbers({19, length}, length % 3 == 0 ? DType::f64 : DType::f32)) + 1;
    for (const int axis : {0, 1}) {
      expect_reduces(kSum, x, {axis});
      expect_reduces(kMin, x, {axis});
      expect_reduces(kMax, -x, {axis});
    }
  }
}

TEST(Reduction, IsRightForAnyStrides) {
  const Tensor x = whole_numbers({3, 5, 19}, DType::f32);
  for (const Storage storage : kStorages) expect_reduces_every_subset_of_axes(stored_as(storage, x));
  expect_reduces_every_subset_of_axes(broadcast_to(slice(x, 1, 0, 1), x.shape()));
  expect_reduces_every_subset_of_axes(broadcast_to(slice(x, 2, 0, 1), x.shape()));
}

TEST(Reduction, IsRightForEveryIntegerDtype) {
  for (const DType dtype : kIntegerTypes) {
    expect_reduces_every_subset_of_axes(sample({5, 131}, dtype, 0, {is_signed_integer(dtype) ? -127.0 : 0.0, 127}));
  }
}

TEST(Reduction, FindsANaNOrAnInfinityAtAnyPosition) {
  const Tensor diagonal = expand_dims(arange(38), 1) == arange(37);
  for (const DType dtype : kFloatTypes) {
    for (const double special : {kNaN, kInfinity, -kInfinity}) {
      expect_reduces_every_subset_of_axes(where(diagonal, special, whole_numbers({38, 37}, dtype)));
    }
  }
}

TEST(Reduction, LongFloat32SumsAreAsAccurateAsPairwiseOnes) {
  // Adding 0.1 in order is off by 1e-2 after a million terms, and by 1e-4 even in 64 lanes.
  const Tensor tenths = dense_copy(full({1'000'002}, 0.1));
  const double tenth = 0.1F;
  const auto expect_accurate = [&](const Tensor& x, const Axes& axes) {
    const auto f = [&](const Tensor& input) { return sum(abs(input), axes); };
    const std::int64_t results = f(x).size();
    const std::int64_t terms = x.size() / results;
    const std::vector<double> expected(results, tenth * static_cast<double>(terms));
    for_each_instruction_set([&] {
      EXPECT_TRUE(holds(sum(x, axes), expected, 2e-6)) << "eager " << x.spec();
      EXPECT_TRUE(holds(jit(f)(x), expected, 2e-6)) << "compiled " << x.spec();
    });
  };
  expect_accurate(tenths, 0);
  expect_accurate(reshape(tenths, {2, -1}), 1);
  expect_accurate(reshape(tenths, {-1, 3}), 0);
  expect_accurate(reshape(slice(tenths, 0, 0, 999'999), {-1, 37}), 0);
  expect_accurate(reshape(tenths, {-1, 2, 3}), {0, 2});
  expect_accurate(slice(reshape(tenths, {-1, 3}), 1, 0, 2), {0, 1});
  expect_accurate(broadcast_to(tenths[0], tenths.shape()), 0);
}

}  // namespace
}  // namespace weft::test
