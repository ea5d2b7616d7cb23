#include "codegen/c_support.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "codegen/c_expression.hpp"
#include "codegen/c_printer.hpp"
#include "codegen/element.hpp"

namespace weft::detail::c {

namespace {

#define WEFT_C(...) #__VA_ARGS__ "\n",
constexpr std::array kForIntegers{
#include "codegen/maths/scalar_integers-inl.hpp"
};

// C has neither templates nor overloading, so each of these is repeated for each type T, whose complex type is C.
constexpr std::array kForFloats{
    "DEVICE C TYPED(make_complex)(T re, T im) { const C z = {re, im}; return z; }\n",
#include "codegen/maths/scalar_floats-inl.hpp"
};
#undef WEFT_C

// As in core/half.hpp. Neither C nor OpenCL C has both half types on every device.
constexpr std::array kForHalves{
    R"(DEVICE f32 from_float16(u32 bits) {
  const u32 size = bits & 0x7FFF, normal = (size << 13) + (size >= 0x7C00 ? 0x70000000U : 0x38000000U);
  return AS_F32((bits & 0x8000) << 16 | (size < 0x400 ? BITS_OF_F32((f32)size * 5.9604644775390625e-8f) : normal));
}
)",
    R"(DEVICE u16 to_float16(f32 x) {
  const u32 size = BITS_OF_F32(x) & 0x7FFFFFFFU, normal = (size - 0x38000000U + 0xFFF + (size >> 13 & 1)) >> 13;
  const u32 number = size < 0x38800000U ? BITS_OF_F32(fabs(x) + 0.5f) & 0x7FF : normal < 0x7C00 ? normal : 0x7C00;
  return (BITS_OF_F32(x) >> 16 & 0x8000) | (x != x ? 0x7E00 : number);
}
)",
    R"(DEVICE f32 from_bfloat16(u32 bits) { return AS_F32(bits << 16); }
)",
    R"(DEVICE u16 to_bfloat16(f32 x) {
  return (x != x ? BITS_OF_F32(x) | 0x400000 : BITS_OF_F32(x) + 0x7FFF + (BITS_OF_F32(x) >> 16 & 1)) >> 16;
}
)"};

std::string for_floats(std::string text, DType dtype) {
  constexpr std::string_view kMacro = "TYPED(";
  for (std::size_t at = text.find(kMacro); at != std::string::npos; at = text.find(kMacro)) {
    text.replace(text.find(')', at), 1, fmt::format("_{}", type_name(dtype)));
    text.erase(at, kMacro.size());
  }
  return with_words(text, [&](std::string_view word) {
    return std::string(word == "T" ? type_name(dtype) : word == "C" ? type_name(result_type(dtype, DType::c64)) : word);
  });
}

/// Those that are written in C, and not as formulas.
std::vector<SupportFunction> written_functions() {
  std::vector<SupportFunction> all;
  const auto add = [&](std::string text, DType dtype) {
    const std::size_t end = text.find('('), start = text.rfind(' ', end) + 1;
    all.push_back({text.substr(start, end - start), std::move(text), dtype});
  };
  for (const char* text : kForIntegers) add(text, DType::f32);
  for (const char* text : kForHalves) add(text, DType::f32);
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const char* text : kForFloats) add(for_floats(text, dtype), dtype);
  }
  return all;
}

}  // namespace

std::string with_words(std::string_view text, const std::function<std::string(std::string_view)>& replace) {
  const auto is_in_word = [](unsigned char letter) {
    return letter == '_' || (letter < 128 && std::isalnum(letter) != 0);
  };
  std::string result;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* const start = std::find_if(at, text.end(), is_in_word);
    result.append(at, start);
    at = std::find_if_not(start, text.end(), is_in_word);
    if (at != start) result += replace({start, at});
  }
  return result;
}

std::vector<SupportFunction> support_functions(std::string_view source) {
  std::set<std::string, std::less<>> words;
  const auto note = [&](std::string_view word) {
    if (word.size() > 4 && !words.contains(word)) words.emplace(word);
    return std::string();
  };
  with_words(source, note);
  std::vector<SupportFunction> needed = written_functions();
  for (auto function = needed.rbegin(); function != needed.rend(); ++function) {
    if (words.contains(function->name)) with_words(function->text, note);
  }
  std::erase_if(needed, [&](const SupportFunction& function) { return !words.contains(function.name); });
  for (std::size_t number = 0; number < kOps.size(); ++number) {
    const auto op = static_cast<Op>(number);
    for (const DType dtype : {DType::f32, DType::f64}) {
      if (has_formula(op) && words.contains(formula_name(op, dtype)))
        needed.push_back({formula_name(op, dtype), formula_function(op, dtype), dtype});
    }
  }
  return needed;
}

}  // namespace weft::detail::c
