#include "codegen/machine/lifetimes.hpp"

#include <algorithm>
#include <numeric>

namespace weft::detail::machine {

Lifetimes::Lifetimes(const Code& code)
    : lines(code.lines), first(lines.size(), -1), last(lines.size(), -1), starts_(lines.size() + 1) {
  for (const LineId id : code.order) {
    Line& line = lines[id];
    for (LineId& operand : line.operands) {
      if (operand >= 0 && lines[operand].opcode == Opcode::reinterpret) operand = lines[operand].operands[0];
      if (operand >= 0 && lines[operand].opcode == Opcode::version) operand = -1;
    }
    // Constants and arguments are there from the start, and the other two take no instruction.
    if (line.opcode <= Opcode::ramp || line.opcode == Opcode::reinterpret || line.opcode == Opcode::version) continue;
    first[id] = last[id] = static_cast<int>(order.size());
    order.push_back(id);
    for (const LineId operand : line.operands) {
      if (operand >= 0) ++starts_[operand + 1];
    }
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(starts_.back());
  cursors_ = starts_;

  const auto begins = [&](int at) {
    return lines[order[at]].opcode == Opcode::begin_loop || lines[order[at]].opcode == Opcode::begin_patch;
  };
  const auto ends = [&](int at) {
    return lines[order[at]].opcode == Opcode::end_loop || lines[order[at]].opcode == Opcode::end_patch;
  };
  const int count = static_cast<int>(order.size());
  end_of.resize(count);
  std::vector<int> open;
  for (int position = 0; position < count; ++position) {
    if (begins(position)) open.push_back(position);
    if (!ends(position)) continue;
    end_of[open.back()] = position;
    open.pop_back();
  }
  for (int position = 0; position < count; ++position) {
    for (const LineId operand : lines[order[position]].operands) {
      if (operand < 0) continue;
      uses_[cursors_[operand]++] = position;
      const auto outermost = std::ranges::upper_bound(open, first[operand]);
      last[operand] = std::max(last[operand], outermost != open.end() ? end_of[*outermost] : position);
    }
    if (begins(position)) open.push_back(position);
    if (ends(position)) open.pop_back();
  }
  cursors_ = starts_;
}

}  // namespace weft::detail::machine
