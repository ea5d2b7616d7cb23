#include "codegen/c_support.hpp"

#include <fmt/format.h>

#include "codegen/c_printer.hpp"
#include "codegen/element.hpp"

namespace weft::detail::c {

namespace {

#define WEFT_C(...) #__VA_ARGS__ "\n"
constexpr std::string_view kForIntegers =
#include "codegen/maths/scalar_integers-inl.hpp"
    ;

// OpenCL C has neither templates nor overloading, so this text is repeated for each type T, whose complex type is C.
constexpr std::string_view kForFloats = "DEVICE C TYPED(make_complex)(T re, T im) { const C z = {re, im}; return z; }\n"
#include "codegen/maths/scalar_floats-inl.hpp"
    ;
#undef WEFT_C

// As in core/half.hpp. Neither language has both half types on every device.
constexpr std::string_view kForHalves = R"(
DEVICE f32 from_float16(u32 bits) {
  const u32 size = bits & 0x7FFF, normal = (size << 13) + (size >= 0x7C00 ? 0x70000000U : 0x38000000U);
  return AS_F32((bits & 0x8000) << 16 | (size < 0x400 ? BITS_OF_F32((f32)size * 5.9604644775390625e-8f) : normal));
}
DEVICE u16 to_float16(f32 x) {
  const u32 size = BITS_OF_F32(x) & 0x7FFFFFFFU, normal = (size - 0x38000000U + 0xFFF + (size >> 13 & 1)) >> 13;
  const u32 number = size < 0x38800000U ? BITS_OF_F32(fabs(x) + 0.5f) & 0x7FF : normal < 0x7C00 ? normal : 0x7C00;
  return (BITS_OF_F32(x) >> 16 & 0x8000) | (x != x ? 0x7E00 : number);
}
DEVICE f32 from_bfloat16(u32 bits) { return AS_F32(bits << 16); }
DEVICE u16 to_bfloat16(f32 x) {
  return (x != x ? BITS_OF_F32(x) | 0x400000 : BITS_OF_F32(x) + 0x7FFF + (BITS_OF_F32(x) >> 16 & 1)) >> 16;
}
)";

std::string for_floats(std::string_view type, std::string_view complex_type) {
  return fmt::format(
      "#define T {0}\n#define C {1}\n#define TYPED(name) name##_{0}\n{2}#undef T\n#undef C\n#undef TYPED\n", type,
      complex_type, kForFloats);
}

}  // namespace

std::string support_functions(std::string_view source) {
  std::string text = fmt::format("{}{}{}#ifdef HAS_F64\n{}#endif\n", kForIntegers, kForHalves, for_floats("f32", "c64"),
                                 for_floats("f64", "c128"));
  for (std::size_t number = 0; number < kOps.size(); ++number) {
    const auto op = static_cast<Op>(number);
    for (const DType dtype : {DType::f32, DType::f64}) {
      if (has_formula(op) && source.find(formula_name(op, dtype)) != source.npos) text += formula_function(op, dtype);
    }
  }
  return text;
}

}  // namespace weft::detail::c
