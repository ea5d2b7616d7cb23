#include <cmath>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Sizes {
  std::int64_t m, k, n;
};

std::ostream& operator<<(std::ostream& out, const Sizes& sizes) {
  return out << "m " << sizes.m << ", k " << sizes.k << ", n " << sizes.n;
}

Tensor product(const Tensor& a, const Tensor& b) { return matmul(a, b); }

/// The product of matrices with equal leading axes, by the definition.
Tensor plain_product(const Tensor& a, const Tensor& b) {
  const auto [m, k, n] = Sizes{a.size(-2), a.size(-1), b.size(-1)};
  Shape shape = a.shape();
  shape[-1] = n;
  const std::vector<double> left = a.to_vector<double>();
  const std::vector<double> right = b.to_vector<double>();
  std::vector<double> result(shape.elements());
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    const double* row = left.data() + i / n * k;
    const double* column = right.data() + i / (m * n) * k * n + i % n;
    long double total = 0;
    for (std::int64_t p = 0; p < k; ++p) total += static_cast<long double>(row[p]) * column[p * n];
    result[i] = static_cast<double>(total);
  }
  return tensor(result, shape).to(a.dtype());
}

/// For operands in [-2, 2), whose partial sums grow like the root of k.
double tolerance_for(const Tensor& a) {
  return (a.dtype() == DType::f32 ? 0x1p-23 : 0x1p-52) * static_cast<double>(16 + 2 * a.size(-1));
}

/// Checks each size in both float types, under every instruction set, with each operand stored in each way.
void expect_products(const std::vector<Sizes>& cases, std::initializer_list<Storage> storages) {
  for (const Sizes& sizes : cases) {
    for (const DType dtype : kFloatTypes) {
      const Tensor a = sample({sizes.m, sizes.k}, dtype, 1);
      const Tensor b = sample({sizes.k, sizes.n}, dtype, 2);
      const Tensor expected = plain_product(a, b);
      for (const Storage left : storages) {
        for (const Storage right : storages) {
          const Tensors stored{stored_as(left, a), stored_as(right, b)};
          for_each_instruction_set([&] {
            EXPECT_TRUE(is_close(matmul(stored[0], stored[1]), expected, tolerance_for(a)))
                << sizes << ", stored as " << static_cast<int>(left) << " and " << static_cast<int>(right);
          });
          if (testing::Test::HasFailure()) return;
        }
      }
    }
  }
}

constexpr std::initializer_list<Storage> kTransposes{Storage::row_major, Storage::column_major};

TEST(Gemm, IsRightForEveryEdgeOfARegisterTile) {
  std::vector<Sizes> cases;
  for (int m = 1; m <= 30; ++m) cases.insert(cases.end(), {{m, 9, 7}, {m, 9, 19}, {m, 9, 67}});
  for (int n = 1; n <= 130; ++n) cases.push_back({13, 5, n});
  for (int k = 1; k <= 35; ++k) cases.push_back({7, k, 21});
  expect_products(cases, kTransposes);
}

TEST(Gemm, IsRightForEmptyAndSkinnyShapes) {
  std::vector<Sizes> cases;
  for (const int m : {0, 1, 2, 3, 4, 37}) {
    for (const int k : {0, 1, 2, 3, 4, 37}) {
      for (const int n : {0, 1, 2, 3, 4, 37}) cases.push_back({m, k, n});
    }
  }
  expect_products(cases, kTransposes);
}

TEST(Gemm, IsRightForEveryHeightOfAFewColumns) {
  std::vector<Sizes> cases;
  for (int m = 1; m <= 67; ++m) cases.push_back({m, 11, 1 + m % 4});
  expect_products(cases, kTransposes);
}

TEST(Gemm, IsRightPastEachCacheBlock) {
  expect_products({{19, 1031, 35},
                   {7, 2100, 9},
                   {19, 21, 1043},
                   {1043, 21, 19},
                   {530, 5, 521},
                   {1, 1031, 523},
                   {523, 1031, 1},
                   {3, 1031, 67},
                   {67, 1031, 3},
                   {1, 5003, 1}},
                  kTransposes);
}

TEST(Gemm, IsRightPastAllCacheBlocksAtOnce) {
  // Small integers make every product exact, so the projection of the result on a vector can stand for it.
  for (const DType dtype : kFloatTypes) {
    const Tensor a = sample({523, 1031}, DType::i8, 1).to(dtype);
    const Tensor b = sample({1031, 531}, DType::i8, 2).to(dtype);
    const Tensor probe = sample({531, 1}, DType::i8, 3, {1, 9}).to(dtype);
    const Tensor expected = plain_product(a, plain_product(b, probe));
    const Tensor transposed = stored_as(Storage::column_major, b);
    for_each_instruction_set([&] {
      EXPECT_TRUE(is_equal(plain_product(matmul(a, b), probe), expected));
      EXPECT_TRUE(is_equal(plain_product(jit(product)(a, transposed), probe), expected));
    });
  }
}

TEST(Gemm, IsRightForAnyStrides) { expect_products({{13, 17, 35}, {1, 17, 35}, {35, 17, 1}, {35, 2, 3}}, kStorages); }

TEST(Gemm, IsRightForBroadcastOperands) {
  for (const DType dtype : kFloatTypes) {
    for (const Shape& left : {Shape{}, Shape{17}, Shape{13, 1}, Shape{13, 17}}) {
      for (const Shape& right : {Shape{}, Shape{35}, Shape{17, 1}, Shape{17, 35}}) {
        const Tensor a = broadcast_to(sample(left, dtype, 1), {13, 17});
        const Tensor b = broadcast_to(sample(right, dtype, 2), {17, 35});
        const Tensor expected = plain_product(a, b);
        for_each_instruction_set(
            [&] { EXPECT_TRUE(is_close(matmul(a, b), expected, 4 * tolerance_for(a))) << left << right; });
      }
    }
  }
}

TEST(Gemm, IsRightForBatchesThatBroadcastOrAreStrided) {
  for (const DType dtype : kFloatTypes) {
    for (const Shape& left : {Shape{7, 9}, Shape{2, 1, 7, 9}, Shape{2, 3, 7, 9}}) {
      for (const Shape& right : {Shape{1, 1, 9, 19}, Shape{3, 9, 19}, Shape{2, 3, 9, 19}}) {
        const Tensor a = sample(left, dtype, 1);
        const Tensor b = sample(right, dtype, 2);
        const Tensor expected = plain_product(broadcast_to(a, {2, 3, 7, 9}), broadcast_to(b, {2, 3, 9, 19}));
        for_each_instruction_set([&] {
          for (const Storage storage : kStorages) {
            const Tensor actual = matmul(stored_as(storage, a), stored_as(storage, b));
            EXPECT_TRUE(is_close(broadcast_to(actual, expected.shape()), expected, tolerance_for(a))) << left << right;
          }
        });
      }
    }
  }
}

TEST(Gemm, IsExactForIntegersAndWraps) {
  for (const DType dtype : kIntegerTypes) {
    const Tensor a = sample({7, 19}, DType::i64, 1, {-100, 100});
    const Tensor b = sample({19, 5}, DType::i64, 2, {-100, 100});
    const Tensor expected = plain_product(a, b).to(dtype);
    for_each_instruction_set([&] {
      EXPECT_TRUE(is_equal(matmul(a.to(dtype), stored_as(Storage::column_major, b.to(dtype))), expected));
      EXPECT_TRUE(is_equal(jit(product)(a.to(dtype), b.to(dtype)), expected));
    });
  }
}

TEST(Gemm, AnInfinityOrNaNReachesOnlyItsOwnRowAndColumn) {
  const auto ending_with = [](double value, const Shape& shape) {
    return reshape(concat({sample({shape.elements() - 1}), full({1}, value)}), shape);
  };
  for (const auto [m, k, n] : {Sizes{13, 17, 35}, Sizes{2, 17, 35}, Sizes{35, 17, 2}}) {
    const Tensor a = ending_with(kInfinity, {m, k});
    const Tensor b = ending_with(kNaN, {k, n});
    const Tensor expected = plain_product(a, b);
    for_each_instruction_set([&] {
      for (const Storage storage : kStorages) EXPECT_TRUE(is_close(matmul(a, stored_as(storage, b)), expected));
      EXPECT_TRUE(is_close(jit([&](const Tensor& x) { return relu(matmul(x, b)); })(a), relu(expected)));
    });
  }
}

TEST(Gemm, AppliesEachEpilogueOnceToTheFinishedSum) {
  using In = const Tensors&;
  // Each is given the product, a row, a column, and a matrix.
  const std::vector<ManyToOne> epilogues{
      [](In in) { return in[0] + in[1]; },
      [](In in) { return relu(in[0] + in[1]); },
      [](In in) { return tanh(in[1] + in[0]); },
      [](In in) { return sigmoid(in[0] + in[2]); },
      [](In in) { return in[3] - 0.5 * in[0]; },
      [](In in) { return where(in[3] > 0, in[0], 0); },
      [](In in) { return in[0] * relu(in[0] + in[1]); },
      [](In in) { return transpose(in[0] + in[3]); },
      [](In in) { return softmax(in[0] + in[1]); },
      [](In in) { return mean(in[0] * in[3], 0); },
  };
  for (const Sizes sizes : {Sizes{13, 17, 35}, Sizes{9, 1031, 19}, Sizes{5, 3, 531}, Sizes{531, 3, 5}, Sizes{1, 40, 21},
                            Sizes{21, 40, 1}, Sizes{5, 0, 7}}) {
    for (const DType dtype : kFloatTypes) {
      const Tensor a = sample({sizes.m, sizes.k}, dtype, 1);
      const Tensor weight = sample({sizes.n, sizes.k}, dtype, 2);
      const Tensors operands{plain_product(a, transpose(weight)), sample({sizes.n}, dtype, 3),
                             sample({sizes.m, 1}, dtype, 4), sample({sizes.m, sizes.n}, dtype, 5)};
      for (std::size_t i = 0; i < epilogues.size(); ++i) {
        const auto fused = [&](const Tensor& x, const Tensor& w, Tensors in) {
          in[0] = matmul(x, transpose(w));
          return epilogues[i](in);
        };
        const Tensor expected = epilogues[i](operands);
        for_each_instruction_set([&] {
          EXPECT_TRUE(is_close(jit(fused)(a, weight, operands), expected, 4 * tolerance_for(a)))
              << sizes << ", epilogue " << i;
        });
      }
    }
  }
}

TEST(Gemm, MayLeaveItsProductInAResultThatTheEpilogueOverwrites) {
  using In = const Tensors&;
  // Each is given the product, a row and a matrix.
  const std::vector<Tensors (*)(In)> epilogues{
      [](In in) { return Tensors{in[0] + in[1]}; },
      [](In in) { return Tensors{in[0] + in[2]}; },
      [](In in) { return Tensors{in[0], in[0] * in[2]}; },
      [](In in) { return Tensors{relu(in[0]), in[0] * in[2]}; },
      [](In in) { return Tensors{in[2] * in[1], in[0] > 0, in[2] * in[1] - in[0]}; },
      [](In in) { return Tensors{in[0] + in[1], tanh(in[0] + in[1]), where(in[2] > 0, in[2], in[0] + in[1])}; },
  };
  for (const Sizes sizes : {Sizes{13, 17, 35}, Sizes{37, 17, 3}, Sizes{3, 17, 37}, Sizes{1, 17, 35}, Sizes{37, 1031, 2},
                            Sizes{9, 1031, 19}}) {
    const Tensor a = sample({sizes.m, sizes.k}, DType::f64, 1);
    const Tensor b = sample({sizes.k, sizes.n}, DType::f64, 2);
    const Tensors operands{plain_product(a, b), sample({sizes.n}, DType::f64, 3),
                           sample({sizes.m, sizes.n}, DType::f64, 4)};
    for (std::size_t i = 0; i < epilogues.size(); ++i) {
      const Tensors expected = epilogues[i](operands);
      for (const bool transposes_a : {false, true}) {
        const auto fused = [&](const Tensor& x, const Tensor& w, Tensors in) {
          in[0] = transposes_a ? matmul(transpose(x), w) : matmul(x, transpose(w));
          return epilogues[i](in);
        };
        for_each_instruction_set([&] {
          const Tensors actual = jit(fused)(transposes_a ? transpose(a) : a, transposes_a ? b : transpose(b), operands);
          for (std::size_t j = 0; j < expected.size(); ++j) {
            EXPECT_TRUE(is_close(actual[j], expected[j], 4 * tolerance_for(a))) << sizes << ", epilogue " << i;
          }
        });
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
