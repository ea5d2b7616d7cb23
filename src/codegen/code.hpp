#pragma once

// Code is the lower level of the kernel IR. Its lines are in static single assignment form, apart from variables.
//
// The C printer takes Code for the arithmetic on one element. The machine code generator takes Code for whole kernels,
// with vectors, memory and loops.

#include <array>
#include <cstdint>
#include <vector>

namespace weft::detail {

/// Integers wrap. A mask is a bool that fills that many bits. A word is one address, count or position, and is the only
/// type that is never a vector.
enum class CodeType : std::uint8_t { f32, f64, i32, i64, mask32, mask64, none, word };

constexpr bool is_wide(CodeType type) { return static_cast<int>(type) % 2 == 1; }
constexpr int bytes_of(CodeType type, int lanes) { return lanes * (is_wide(type) ? 8 : 4); }
constexpr bool is_float(CodeType type) { return type <= CodeType::f64; }
constexpr bool is_mask(CodeType type) { return type == CodeType::mask32 || type == CodeType::mask64; }
constexpr CodeType integer_like(CodeType type) { return is_wide(type) ? CodeType::i64 : CodeType::i32; }
constexpr CodeType mask_like(CodeType type) { return is_wide(type) ? CodeType::mask64 : CodeType::mask32; }

// clang-format off
/// The operands are called a, b and c here. An address is b + c * scale + immediate, where c may be absent.
#define WEFT_OPCODES(X)                                                                                    \
  X(argument)       /* number `immediate` */                                                               \
  X(constant)       /* the bits `immediate` in every lane */                                               \
  X(ramp)           /* the integers 0, `immediate`, 2 `immediate`, ... */                                  \
  X(add)                                                                                                   \
  X(subtract)                                                                                              \
  X(multiply)       /* a word is multiplied by `immediate` */                                              \
  X(divide)                                                                                                \
  X(fma)            /* a b + c, rounded once */                                                            \
  X(fms)            /* a b - c */                                                                          \
  X(fnma)           /* c - a b */                                                                          \
  X(negative)                                                                                              \
  X(abs)                                                                                                   \
  X(sqrt)                                                                                                  \
  X(copysign)                                                                                              \
  X(lesser)         /* a < b ? a : b */                                                                    \
  X(greater)        /* a > b ? a : b */                                                                    \
  X(bit_and)                                                                                               \
  X(bit_or)                                                                                                \
  X(bit_xor)                                                                                               \
  X(and_not)        /* ~a & b */                                                                           \
  X(shift_left)     /* by `immediate` */                                                                   \
  X(shift_right)    /* likewise, with zeros coming in */                                                   \
  X(reinterpret)    /* the same bits as another type, or only the lower lanes */                           \
  X(convert)        /* the same value, or towards 0 as an i32. A word is the first lane */                 \
  X(equal)                                                                                                 \
  X(not_equal)      /* on floats */                                                                        \
  X(less)           /* integers are signed */                                                              \
  X(less_equal)     /* on floats */                                                                        \
  X(unordered)      /* whether a or b is NaN */                                                            \
  X(select)         /* a ? b : c */                                                                        \
  X(broadcast)      /* the one lane of a, in every lane */                                                 \
  X(upper_half)     /* of the lanes of a */                                                                \
  X(join)           /* the lanes of a, and then those of b */                                              \
  X(call)           /* the scalar function of the Op in the low byte of `immediate`, on each lane */       \
  X(version)        /* stands for the state of memory here. A load that has it as `a` stays below it */    \
  X(load)           /* a word is widened if its `source` is i32 */                                         \
  X(load_one)       /* one element, into every lane */                                                     \
  X(load_bytes)     /* a byte per lane, as an integer */                                                   \
  X(store)          /* a */                                                                                \
  X(store_bytes)    /* the mask32 a, as bools */                                                           \
  X(variable)       /* a copy of a, which `assign` may change */                                           \
  X(assign)         /* sets the variable a to b */                                                         \
  X(begin_patch)    /* the lines up to end_patch run only if the mask a holds in some lane. That is rare */ \
                    /* With a word as a, they run unless it is from 0 to below `immediate` */              \
  X(end_patch)                                                                                             \
  X(begin_loop)     /* a word that counts from a to below b, in steps of `immediate` */                    \
  X(leave_unless)   /* ends the loop if the mask a does not hold. It precedes all other effects */         \
  X(end_loop)       /* a is the begin_loop, and b its bound */
// clang-format on

enum class Opcode : std::uint8_t {
#define WEFT_OPCODE(name) name,
  WEFT_OPCODES(WEFT_OPCODE)
#undef WEFT_OPCODE
};

/// The name of a line, and so of its value.
using LineId = int;

struct Line {
  Opcode opcode;
  CodeType type = CodeType::none;
  std::array<LineId, 3> operands{-1, -1, -1};
  std::int64_t immediate = 0;
  std::uint8_t lanes = 1;
  /// The type of the operands of a comparison, a conversion or a call, or of what a store or a branch takes.
  CodeType source = CodeType::none;
  std::uint8_t scale = 1;

  bool operator==(const Line&) const = default;
};

struct Code {
  std::vector<Line> lines;
  /// The lines that are needed, in the order in which they run.
  std::vector<LineId> order;
};

}  // namespace weft::detail
