#include "codegen/machine/machine.hpp"

#include <fmt/format.h>

#include <bit>

namespace weft::detail::machine {

std::uint64_t describe_call(const Line& line) {
  return static_cast<std::uint64_t>(line.immediate) << 24 | std::uint64_t{line.lanes} << 16 |
         static_cast<std::uint64_t>(line.source) << 8 | static_cast<std::uint64_t>(line.type);
}

std::string to_text(const Code& code) {
#define WEFT_OPCODE_NAME(name) #name,
  constexpr std::array kOpcodes{WEFT_OPCODES(WEFT_OPCODE_NAME)};
#undef WEFT_OPCODE_NAME
  constexpr std::array kTypes{"f32", "f64", "i32", "i64", "mask32", "mask64", "none", "word"};
  std::string text;
  int depth = 0;
  for (const LineId id : code.order) {
    const Line& line = code.lines[id];
    if (line.opcode == Opcode::end_loop || line.opcode == Opcode::end_patch) --depth;
    text.append(std::size_t{2} * depth, ' ');
    if (line.type != CodeType::none || line.opcode == Opcode::version) {
      text += fmt::format("v{}: {}{} = ", id, kTypes[static_cast<int>(line.type)],
                          line.lanes > 1 ? fmt::format(" x {}", line.lanes) : "");
    }
    text += kOpcodes[static_cast<int>(line.opcode)];
    for (const LineId operand : line.operands) text += operand >= 0 ? fmt::format(" v{}", operand) : "";
    if (line.scale > 1) text += fmt::format("*{}", line.scale);
    if (line.opcode == Opcode::constant && is_float(line.type)) {
      const float narrow = std::bit_cast<float>(static_cast<std::uint32_t>(line.immediate));
      text +=
          is_wide(line.type) ? fmt::format(" {}", std::bit_cast<double>(line.immediate)) : fmt::format(" {}", narrow);
    } else if (line.immediate != 0 || line.opcode <= Opcode::constant) {
      text += fmt::format(" {}", line.immediate);
    }
    text += '\n';
    if (line.opcode == Opcode::begin_loop || line.opcode == Opcode::begin_patch) ++depth;
  }
  return text;
}

#if !defined(__x86_64__) && !defined(__aarch64__)
bool can_assemble(int /*vector_bytes*/) { return false; }
Function assemble(const Code& /*code*/, int /*vector_bytes*/, std::int64_t /*frame_offset*/, Callee /*callee*/) {
  return {};
}
#endif

}  // namespace weft::detail::machine
