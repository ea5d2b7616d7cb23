#include "ir/verify.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "io/support.hpp"
#include "ir/printer.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// One instruction on a float32 [2, 3] and a float32 [3, 4].
detail::Program on_two_matrices(const detail::Instruction& instruction) {
  detail::Program program;
  program.add_input({{2, 3}, DType::f32});
  program.add_input({{3, 4}, DType::f32});
  program.outputs = {program.add(instruction)};
  return program;
}

TEST(Verifier, NamesThePassTheInstructionAndTheFault) {
  using detail::Op;
  const auto check = [](const detail::Instruction& instruction) { verify(on_two_matrices(instruction), "folding"); };
  check({Op::matmul, {{2, 4}, DType::f32}, {0, 1}, detail::Guard::none});
  EXPECT_ERROR(check({Op::matmul, {{3, 3}, DType::f32}, {1, 0}, detail::Guard::none}), "after folding", "%2", "shape");
  EXPECT_ERROR(check({Op::add, {{2, 3}, DType::f32}, {0, 1}}), "shape");
  EXPECT_ERROR(check({Op::slice, {{2, 2}, DType::f32}, {0}, detail::SliceRange{.axis = 1, .start = 2}}), "shape");
  EXPECT_ERROR(check({Op::transpose, {{2, 2}, DType::f32}, {0}, detail::AxisOrder{{1, 0}}}), "shape");
  EXPECT_ERROR(check({Op::sin, {{2, 3}, DType::f64}, {0}}), "dtype");
  EXPECT_ERROR(check({Op::sum, {{2, 1}, DType::f32}, {0}, detail::OneAxis{1}}), "attributes");
  EXPECT_ERROR(check({Op::sin, {{2, 3}, DType::f32}, {2}}), "before it");
  EXPECT_ERROR(check({Op::constant, {{2, 3}, DType::f32}, {}, detail::Ordinal{0}}), "no such constant");
}

using Dumps = file_tests::FolderTest;

TEST_F(Dumps, HoldTheProgramAfterEachPass) {
  setenv("WEFT_DUMP", path("dump").c_str(), 1);
  jit([](const Tensor& x) { return sin(x) * 1; })(ones({3}));
  unsetenv("WEFT_DUMP");
  std::map<std::string, std::string> by_pass;
  for (const auto& file : std::filesystem::directory_iterator(path("dump"))) {
    const std::string name = file.path().stem();
    std::getline(std::ifstream(file.path()), by_pass[name.substr(name.rfind('-') + 1)], '\0');
  }
  EXPECT_TRUE(mentions(by_pass["tracing"], {"sin", "multiply"}));
  EXPECT_EQ(by_pass["simplify"], "%0: float32[3] = input\n%1: float32[3] = sin %0\nreturn %1\n");
  EXPECT_EQ(by_pass["plan"], "region [3]\n  v0: float32 = input0[i0]\n  v1: float32 = sin v0\n  output0[i0] = v1\n");
}

}  // namespace
}  // namespace weft::test
