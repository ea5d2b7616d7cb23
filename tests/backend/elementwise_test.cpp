#include <cmath>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

void expect_everywhere(const ManyToOne& f, const Tensors& inputs, const Tensor& expected) {
  for_each_instruction_set([&] {
    EXPECT_TRUE(is_equal(f(inputs), expected)) << "eager";
    EXPECT_TRUE(is_equal(jit(f)(inputs), expected)) << "compiled";
  });
}

/// Calls `check` with a value of each element type.
void for_each_type(const auto& check) {
  std::apply([&](auto... zero) { (check(zero), ...); },
             std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                        std::uint32_t, std::uint64_t, float, double>{});
}

/// The elements of `x` broadcast to `shape`, by index arithmetic.
std::vector<double> plain_broadcast(const Tensor& x, const Shape& shape) {
  const std::vector<double> values = x.to_vector<double>();
  std::vector<double> result(shape.elements());
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    std::int64_t source = 0;
    std::int64_t stride = 1;
    std::int64_t rest = i;
    for (int back = 1; back <= x.rank(); ++back) {
      const std::int64_t size = x.shape()[-back];
      source += rest % shape[-back] % size * stride;
      stride *= size;
      rest /= shape[-back];
    }
    result[i] = values[source];
  }
  return result;
}

struct BinaryCase {
  const char* name;
  Tensor (*op)(const Operand&, const Operand&);
  double (*plain)(double, double);
  bool compares = false;
};

// double has more than twice float's digits, so rounding its result to float gives float's own result.
constexpr std::array kBinaryCases{
    BinaryCase{"subtract", subtract, [](double a, double b) { return a - b; }},
    BinaryCase{"less", less, [](double a, double b) { return a < b ? 1.0 : 0.0; }, true},
    BinaryCase{"add", add, [](double a, double b) { return a + b; }},
    BinaryCase{"multiply", multiply, [](double a, double b) { return a * b; }},
    BinaryCase{"mul_or_zero", mul_or_zero, [](double a, double b) { return a * b; }},
    BinaryCase{"divide", divide, [](double a, double b) { return a / b; }},
    BinaryCase{"maximum", maximum, [](double a, double b) { return std::fmax(a, b); }},
    BinaryCase{"minimum", minimum, [](double a, double b) { return std::fmin(a, b); }},
    BinaryCase{"greater_equal", greater_equal, [](double a, double b) { return a >= b ? 1.0 : 0.0; }, true},
};

void expect_binary(const BinaryCase& binary, const Tensor& a, const Tensor& b, const Shape& shape) {
  SCOPED_TRACE(testing::Message() << binary.name << " of " << a.spec() << " and " << b.spec());
  std::vector<double> expected = plain_broadcast(a, shape);
  std::ranges::transform(expected, plain_broadcast(b, shape), expected.begin(), binary.plain);
  expect_everywhere([&](In in) { return broadcast_to(binary.op(in[0], in[1]), shape); }, {a, b},
                    tensor(expected, shape).to(binary.compares ? DType::boolean : a.dtype()));
}

TEST(Elementwise, RoundsCorrectlyAtEveryLength) {
  for (const BinaryCase& binary : kBinaryCases) {
    for (const DType dtype : kFloatTypes) {
      for (const int size : {1, 2, 3, 5, 7, 9, 15, 16, 17, 31, 33, 63, 65, 127, 129, 1025, 4099}) {
        const Tensor a = sample({size}, dtype, 1);
        const Tensor b = sample({size}, dtype, 2);
        expect_binary(binary, a, b, {size});
        expect_binary(binary, a[0], b, {size});
        expect_binary(binary, a, b[0], {size});
      }
    }
  }
}

TEST(Elementwise, BroadcastsOverEverySubsetOfAxes) {
  for (const Shape& shape : {Shape{3, 5, 19}, Shape{37, 2, 3}, Shape{2, 2, 1031}}) {
    const auto operand = [&](int kept_axes, DType dtype, std::uint64_t seed) {
      Shape smaller = shape;
      for (int axis = 0; axis < 3; ++axis) smaller[axis] = (kept_axes >> axis & 1) != 0 ? shape[axis] : 1;
      return sample(smaller, dtype, seed);
    };
    for (int left = 0; left < 8; ++left) {
      for (int right = 0; right < 8; ++right) {
        expect_binary(kBinaryCases[0], operand(left, DType::f32, 1), operand(right, DType::f32, 2), shape);
        expect_binary(kBinaryCases[1], operand(left, DType::f64, 1), operand(right, DType::f64, 2), shape);
      }
    }
  }
}

TEST(Elementwise, ReadsAnyStridesAtAnyElementSize) {
  for (const DType dtype : {DType::i8, DType::i16, DType::f32, DType::f64}) {
    for (const Storage left : kStorages) {
      for (const Storage right : kStorages) {
        expect_binary(kBinaryCases[0], stored_as(left, sample({3, 5, 19}, dtype, 1, {-50, 50})),
                      stored_as(right, sample({5, 19}, dtype, 2, {-50, 50})), {3, 5, 19});
      }
    }
  }
}

TEST(Elementwise, ASumOfProductsRoundsAsItsOpsDoOneByOne) {
  const ManyToOne sum_of_products = [](In in) {
    const Tensor first = in[0] * in[1] + in[1] * in[2];
    const Tensor second = first + mul_or_zero(in[2], in[0]);
    const Tensor third = second * in[1] + second;
    return third + third;
  };
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t columns : {1, 7, 32, 131}) {
      for (const Shape& last : {Shape{}, Shape{columns}, Shape{9, 1}, Shape{9, columns}}) {
        const Tensors in{sample({9, columns}, dtype, 1), sample({9, columns}, dtype, 2), sample(last, dtype, 3)};
        expect_everywhere(sum_of_products, in, sum_of_products(in));
      }
    }
  }
}

TEST(Elementwise, WhereSelectsAtAnyElementSize) {
  const Tensor mask = sample({131}, DType::boolean, 0, kMask);
  const Tensor values = sample({2, 131}, DType::u8, 1, {0, 100});
  const std::vector<bool> first = mask.to_vector<bool>();
  const std::vector<int> both = values.to_vector<int>();
  std::vector<int> chosen(first.size());
  for (std::size_t i = 0; i < first.size(); ++i) chosen[i] = both[first[i] ? i : first.size() + i];
  for (const DType dtype : {DType::boolean, DType::u8, DType::i16, DType::i32, DType::u64, DType::f32, DType::f64}) {
    expect_everywhere([](In in) { return where(in[0], in[1][0], in[1][1]); }, {mask, values.to(dtype)},
                      tensor(chosen).to(dtype));
  }
}

/// Values of `T` at and around the limits of every type.
template <class T>
std::vector<T> edge_values() {
  std::vector<T> values{0, 1};
  for (const int bits : {1, 7, 8, 15, 16, 24, 31, 32, 53, 63}) {
    for (const std::uint64_t value : {(1ULL << bits) - 1, 1ULL << bits, (1ULL << bits) + 1}) {
      values.push_back(static_cast<T>(value));
      values.push_back(static_cast<T>(static_cast<std::int64_t>(0 - value)));
    }
  }
  if constexpr (std::floating_point<T>) {
    for (const double value :
         {0.0, 0.5, 0.99, 2.5, 127.9, 255.5, 0x1p31 - 128, 0x1p63, 0x1p64, 1e30, kInfinity, kNaN}) {
      values.insert(values.end(), {static_cast<T>(value), static_cast<T>(-value)});
    }
  }
  values.push_back(std::numeric_limits<T>::max());
  return values;
}

template <class To, class From>
To plain_cast(From value) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
  }
  return static_cast<To>(value);
}

void expect_cast(const Tensor& x, const Tensor& expected) {
  SCOPED_TRACE(testing::Message() << x.dtype() << " to " << expected.dtype());
  expect_everywhere([&](In in) { return in[0].to(expected.dtype()); }, {x}, expected);
}

TEST(Cast, TruncatesAndSaturatesFloatsAndWrapsIntegersBetweenAllDtypes) {
  for_each_type([]<class From>(From /*zero*/) {
    const std::vector<From> values = edge_values<From>();
    for_each_type([&]<class To>(To /*zero*/) {
      std::vector<To> expected(values.size());
      for (std::size_t i = 0; i < values.size(); ++i) expected[i] = plain_cast<To, From>(values[i]);
      expect_cast(tensor(values), tensor(expected));
    });
  });
}

/// Checks `op` on every pair of edge values of each integer dtype, against `plain` modulo 2^64.
void expect_wraps(const ManyToOne& op, std::uint64_t (*plain)(std::uint64_t, std::uint64_t, bool first_is_less)) {
  for (const DType dtype : kIntegerTypes) {
    const Tensor edges = tensor(edge_values<std::int64_t>()).to(dtype);
    const std::vector<std::uint64_t> values = edges.to_vector<std::uint64_t>();
    // Flipping the sign bit orders signed values as unsigned ones.
    const std::uint64_t flip = is_signed_integer(dtype) ? 1ULL << 63 : 0;
    std::vector<std::uint64_t> expected;
    for (const std::uint64_t a : values) {
      for (const std::uint64_t b : values) expected.push_back(plain(a, b, (a ^ flip) < (b ^ flip)));
    }
    const Shape shape{values.size(), values.size()};
    expect_everywhere(op, {expand_dims(edges, 1), edges}, tensor(expected, shape).to(dtype));
  }
}

TEST(IntegerKernels, WrapOnOverflow) {
  expect_wraps([](In in) { return in[0] + in[1]; }, [](auto a, auto b, bool /*less*/) { return a + b; });
  expect_wraps([](In in) { return in[0] - in[1]; }, [](auto a, auto b, bool /*less*/) { return a - b; });
  expect_wraps([](In in) { return in[0] * in[1]; }, [](auto a, auto b, bool /*less*/) { return a * b; });
  expect_wraps([](In in) { return square(in[0]) + -in[1]; }, [](auto a, auto b, bool /*less*/) { return a * a - b; });
  const Tensor lowest = dense_copy(full({37}, std::numeric_limits<std::int64_t>::min()));
  expect_everywhere([](In in) { return abs(in[0]); }, {lowest}, lowest);
}

TEST(IntegerKernels, AreOrderedExactlyOverTheirWholeRange) {
  expect_wraps([](In in) { return maximum(in[0], in[1]); }, [](auto a, auto b, bool less) { return less ? b : a; });
  expect_wraps([](In in) { return minimum(in[0], in[1]); }, [](auto a, auto b, bool less) { return less ? a : b; });
  expect_wraps([](In in) { return where(in[0] < in[1], in[0], 1); },
               [](auto a, auto, bool less) { return less ? a : 1; });
  expect_wraps([](In in) { return where(in[0] == in[1], 1, in[0]); },
               [](auto a, auto b, bool) { return a == b ? 1 : a; });
}

}  // namespace
}  // namespace weft::test
