#pragma once

// Code is the lower level of the kernel IR: the arithmetic on one element, in static single assignment form. A printer
// may give each value one lane, as the C printer does, or as many as a vector has.

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace weft::detail {

/// Integers have no sign of their own, and wrap. A mask is a bool that came from comparing values of that many bits.
enum class CodeType : std::uint8_t { f32, f64, i32, i64, mask32, mask64 };

constexpr bool is_wide(CodeType type) { return static_cast<int>(type) % 2 == 1; }
constexpr bool is_float(CodeType type) { return type <= CodeType::f64; }
constexpr bool is_mask(CodeType type) { return type >= CodeType::mask32; }
constexpr CodeType float_like(CodeType type) { return is_wide(type) ? CodeType::f64 : CodeType::f32; }
constexpr CodeType integer_like(CodeType type) { return is_wide(type) ? CodeType::i64 : CodeType::i32; }
constexpr CodeType mask_like(CodeType type) { return is_wide(type) ? CodeType::mask64 : CodeType::mask32; }

/// The operands are called a, b and c here.
enum class Opcode : std::uint8_t {
  argument,  // number `immediate`
  constant,  // with the bits `immediate`
  add,
  subtract,
  multiply,
  divide,
  fma,   // a b + c, rounded once
  fms,   // a b - c
  fnma,  // c - a b
  negative,
  abs,
  sqrt,
  copysign,
  lesser,   // a < b ? a : b
  greater,  // a > b ? a : b
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // by `immediate`
  shift_right,  // likewise, with zeros coming in
  reinterpret,  // the same bits as another type
  equal,
  not_equal,
  less,
  less_equal,
  select,       // a ? b : c
  call,         // the scalar function that computes the Op `immediate`
  begin_patch,  // the lines up to the matching end_patch need to run only if the mask a holds in some lane
  end_patch,    // as select, where b comes from those lines
};

/// The position of a line in its Code, and so the name of its value.
using LineId = int;

struct Line {
  Opcode opcode;
  CodeType type;
  std::array<LineId, 3> operands{-1, -1, -1};
  std::int64_t immediate = 0;

  bool operator==(const Line&) const = default;
};

/// Operands come before their users.
using Code = std::vector<Line>;

/// Writes Code in which no value is computed twice.
class CodeBuilder {
 public:
  const Line& operator[](LineId id) const { return code_[id]; }

  /// Returns an equal line instead, if one has certainly run by now.
  LineId add(const Line& line);
  /// A line that has the type of its last operand.
  LineId add(Opcode opcode, LineId a, LineId b = -1, LineId c = -1);
  LineId add_comparison(Opcode opcode, LineId a, LineId b);
  /// `value` is rounded to a float type.
  LineId add_number(CodeType type, double value);

  /// select(mask, add_rare(), usual), where the lines that `add_rare` adds run only if they are needed.
  LineId add_patch(LineId mask, LineId usual, const auto& add_rare) {
    const LineId begin = append({Opcode::begin_patch, code_[mask].type, {mask, -1, -1}});
    const LineId rare = add_rare();
    forget_from(begin);
    return append({Opcode::end_patch, code_[usual].type, {mask, rare, usual}});
  }

  Code finish() && { return std::move(code_); }

 private:
  struct Hash {
    std::size_t operator()(const Line& line) const;
  };

  LineId append(const Line& line);
  void forget_from(LineId first);

  Code code_;
  std::unordered_map<Line, LineId, Hash> known_;
};

}  // namespace weft::detail
