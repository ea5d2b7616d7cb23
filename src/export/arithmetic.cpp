// The expressions are those of the GPUs' kernels. C99 has no overloads, so here each call of the C library gets the
// name for its dtype.

#include <set>

#include "codegen/c_support.hpp"
#include "export/kernel.hpp"

namespace weft::detail::c99 {

namespace {

/// Networks seldom spend their time in these, so they are left to the C library, which is also shorter.
bool is_left_to_library(Op op) {
  static const std::set kCalled{Op::asinh, Op::atan2, Op::ceil,  Op::cos,  Op::cosh, Op::expm1, Op::floor,
                                Op::hypot, Op::log10, Op::log1p, Op::log2, Op::sin,  Op::sinh,  Op::trunc};
  return kCalled.contains(op);
}

std::string with_typed_calls(std::string_view text, DType dtype) {
  static const std::set<std::string_view> kLibrary{"ceil",   "copysign", "erfc",      "fabs", "floor", "fmax", "fmod",
                                                   "lgamma", "log",      "nextafter", "pow",  "rint",  "sqrt"};
  return c::with_words(text, [&](std::string_view word) {
    if (word == "fma") return fmt::format("FMA_F{}", 8 * size_of(dtype));
    if (word == "DEVICE") return std::string("static inline");
    return fmt::format("{}{}", word, dtype == DType::f32 && kLibrary.contains(word) ? "f" : "");
  });
}

constexpr std::string_view kStart =
    "#include <math.h>\n#include <stdbool.h>\n#include <string.h>\n"
    R"(
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This file relies on IEEE arithmetic. Compile it without -ffast-math and -Ofast, or add -fno-fast-math."
#endif

/* Otherwise GCC vectorises no loop that chooses between two numbers. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math")
#endif

)";

/// {0} is the number of bits, {1} the C library's suffix, and {2} that in capitals.
constexpr std::string_view kFusedMultiplyAdd = R"(#if defined(FP_FAST_FMA{2}) || defined(__FP_FAST_FMA{2})
#define FMA_F{0}(a, b, c) fma{1}(a, b, c)
#else
#define FMA_F{0}(a, b, c) ((a) * (b) + (c))
#endif

)";

}  // namespace

std::string operation(Op op, DType operand, DType result, std::span<const std::string> in) {
  if (is_floating(operand) && is_left_to_library(op))
    return fmt::format("{}{}({})", name_of(op), operand == DType::f32 ? "f" : "", fmt::join(in, ", "));
  // Compilers warn about a comparison of an integer with itself.
  if (!is_floating(operand) && in.size() == 2 && in[0] == in[1] && op != Op::add && op != Op::multiply)
    return c::expression(op, operand, result, std::array{in[0], fmt::format("({}){{{}}}", type_name(operand), in[1])});
  return with_typed_calls(c::expression(op, operand, result, in), operand);
}

std::string combined(Op reduction, DType dtype, const std::string& a, const std::string& b) {
  return c::combination(reduction, dtype, a, b);
}

std::string multiply_add(DType dtype, const std::string& a, const std::string& b, const std::string& c) {
  return with_typed_calls(c::multiply_add(dtype, a, b, c), dtype);
}

std::string prelude_for(std::string_view kernels) {
  std::string functions;
  for (const auto& [name, text, dtype] : c::support_functions(kernels))
    functions += laid_out(with_typed_calls(text, dtype)) + '\n';
  std::set<std::string, std::less<>> words;
  const auto note = [&](std::string_view word) { return words.emplace(word), std::string(); };
  c::with_words(kernels, note);
  c::with_words(functions, note);

  std::string helpers;
  for (const int bits : {32, 64}) {
    if (words.contains(fmt::format("FMA_F{}", bits)))
      helpers += fmt::format(kFusedMultiplyAdd, bits, bits == 32 ? "f" : "", bits == 32 ? "F" : "");
    for (const auto& [name, from, to] : {std::tuple{"AS_F", 'u', 'f'}, {"BITS_OF_F", 'f', 'u'}}) {
      if (!words.contains(fmt::format("{}{}", name, bits))) continue;
      helpers += laid_out(fmt::format(
                     "static inline {2}{3} {0}{3}({1}{3} x) {{ {2}{3} y; memcpy(&y, &x, sizeof y); return y; }}", name,
                     from, to, bits)) +
                 '\n';
    }
  }
  c::with_words(helpers, note);
  std::string types;
  for (const int bits : {8, 16, 32, 64}) {
    if (words.contains(fmt::format("i{}", bits))) types += fmt::format("typedef int{0}_t i{0};\n", bits);
    if (words.contains(fmt::format("u{}", bits))) types += fmt::format("typedef uint{0}_t u{0};\n", bits);
    if (words.contains(fmt::format("f{}", bits)))
      types += fmt::format("typedef {} f{};\n", bits == 32 ? "float" : "double", bits);
  }
  return fmt::format("{}{}\n{}{}", kStart, types, helpers, functions);
}

}  // namespace weft::detail::c99
