#include <gmock/gmock.h>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(Einsum, MultipliesTheCheapestPairFirstAsMatrices) {
  const auto chain = [](const Tensor& a, const Tensor& b, const Tensor& v) { return einsum("ij,jk,k->i", a, b, v); };
  const auto compiled = jit(chain);
  const Tensor a = sample({300, 200}, DType::f64);
  const Tensor b = sample({200, 400}, DType::f64);
  const Tensor v = sample({400}, DType::f64);
  EXPECT_TRUE(is_close(compiled(a, b, v), matmul(a, matmul(b, v))));
  EXPECT_EQ(compiled.stats().kernels, 2);
  EXPECT_THAT(to_string(make_program(chain, a, b, v)), testing::Not(testing::HasSubstr("[300, 400]")));
}

TEST(Einsum, KeepsAnIntegerDtype) {
  const Tensor x = reshape(arange(8, DType::i32), {2, 2, 2});
  EXPECT_TRUE(is_equal(einsum("iii", x), scalar(7)));
  EXPECT_TRUE(is_equal(einsum("ijk,ijk", x, x), scalar(140)));
  EXPECT_TRUE(is_equal(vecdot(x[0], x[1]), tensor({5, 33})));
}

TEST(Einsum, NamesWhatIsWrongWithAnEquation) {
  const Tensor x = sample({2, 3});
  EXPECT_ERROR(einsum("ij,jk", x), "einsum(\"ij,jk\")", "2 operands", "1");
  EXPECT_ERROR(einsum("ijk", x), "einsum", "ijk", "[2, 3]");
  EXPECT_ERROR(einsum("i", x), "einsum", "[2, 3]");
  EXPECT_ERROR(einsum("...ijk", x), "einsum", "[2, 3]");
  EXPECT_ERROR(einsum("ij,jk", x, x), "einsum", "'j'", "size 2", "3 elsewhere");
  EXPECT_ERROR(einsum("...,...", x, ones({4})), "einsum", "'...'", "[4]");
  EXPECT_ERROR(einsum("ii", ones({1, 3})), "einsum", "'i'", "[1, 3]");
  EXPECT_ERROR(einsum("ij->k", x), "einsum", "'k'");
  EXPECT_ERROR(einsum("ij->ii", x), "einsum", "repeats");
  EXPECT_ERROR(einsum("ij", x > 0), "einsum", "bool");
  for (const char* equation : {"i1", "i..j", "...i...", "ij->i->j", "ij>i"})
    EXPECT_ERROR(einsum(equation, x), "letters");
}

TEST(Contractions, NameAxesThatDoNotMatch) {
  const Tensor x = sample({2, 3});
  EXPECT_ERROR(tensordot(x, x, 1), "tensordot", "[3]", "[2]", "[2, 3]");
  EXPECT_ERROR(tensordot(x, x, 3), "tensordot", "3 axes");
  EXPECT_ERROR(tensordot(x, x, {0, 1}, 0), "tensordot");
  EXPECT_ERROR(vecdot(x, ones({2, 1})), "vecdot", "[2, 3]", "[2, 1]");
  EXPECT_ERROR(vecdot(x, ones({3}), 0), "vecdot", "[2, 3]", "[3]");
}

}  // namespace
}  // namespace weft::test
