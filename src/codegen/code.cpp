#include "codegen/code.hpp"

#include <bit>

namespace weft::detail {

std::size_t CodeBuilder::Hash::operator()(const Line& line) const {
  std::size_t hash = static_cast<std::size_t>(line.opcode) << 8 | static_cast<std::size_t>(line.type);
  const auto mix = [&](std::size_t value) { hash = (hash ^ value) * 0x9E3779B97F4A7C15U + (hash >> 29); };
  for (const LineId operand : line.operands) mix(operand);
  mix(line.immediate);
  return hash;
}

LineId CodeBuilder::append(const Line& line) {
  code_.push_back(line);
  return static_cast<LineId>(code_.size()) - 1;
}

void CodeBuilder::forget_from(LineId first) {
  for (LineId id = first; id < std::ssize(code_); ++id) known_.erase(code_[id]);
}

LineId CodeBuilder::add(const Line& line) {
  const auto [entry, is_new] = known_.try_emplace(line);
  if (is_new) entry->second = append(line);
  return entry->second;
}

LineId CodeBuilder::add(Opcode opcode, LineId a, LineId b, LineId c) {
  const LineId last = c >= 0 ? c : (b >= 0 ? b : a);
  return add({opcode, code_[last].type, {a, b, c}});
}

LineId CodeBuilder::add_comparison(Opcode opcode, LineId a, LineId b) {
  return add({opcode, mask_like(code_[a].type), {a, b, -1}});
}

LineId CodeBuilder::add_number(CodeType type, double value) {
  const std::int64_t bits =
      is_wide(type) ? std::bit_cast<std::int64_t>(value) : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return add({.opcode = Opcode::constant, .type = type, .immediate = bits});
}

}  // namespace weft::detail
