// What the C computes is tested on OpenCL, in tests/gpu.

#include "codegen/c_printer.hpp"

#include "codegen/c_support.hpp"
#include "codegen/element.hpp"
#include "support/checks.hpp"

namespace weft::test {
namespace {

using detail::Op;
using detail::Opcode;

TEST(CodeBuilder, SharesEqualLinesButNotThoseInsideAPatch) {
  detail::CodeBuilder builder;
  const detail::LineId x = builder.add({Opcode::argument, detail::CodeType::f64});
  EXPECT_EQ(builder.add(Opcode::abs, x), builder.add(Opcode::abs, x));
  detail::LineId inside = -1;
  builder.add_patch(builder.add_comparison(Opcode::less, x, x), [&] { inside = builder.add(Opcode::sqrt, x); });
  EXPECT_NE(builder.add(Opcode::sqrt, x), inside);
}

TEST(CPrinter, WritesAnOperatorInPlaceAndAFormulaAsAFunction) {
  const std::array<std::string, 2> in{"a", "b"};
  EXPECT_EQ(detail::c::float_expression(Op::subtract, DType::f32, in), "a - b");
  EXPECT_EQ(detail::c::float_expression(Op::hypot, DType::f64, in), "hypot_f64(a, b)");
  EXPECT_EQ(detail::c::formula_function(Op::relu, DType::f32),
            "DEVICE f32 relu_f32(f32 v0) {\nf32 v2 = 0.0f > v0 ? 0.0f : v0;\nreturn v2;\n}\n");
}

TEST(CPrinter, DefinesOnlyTheFormulasThatAreCalled) {
  const auto support = detail::c::support_functions("y = tanh_f32(x) + remainder_i64(a, b);");
  ASSERT_EQ(support.size(), 3U);
  EXPECT_EQ(support[0].name, "floor_divide_i64");
  EXPECT_TRUE(mentions(support[2].text, {"DEVICE f32 tanh_f32("}));
}

}  // namespace
}  // namespace weft::test
