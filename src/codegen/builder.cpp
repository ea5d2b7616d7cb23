#include "codegen/builder.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <utility>

namespace weft::detail {

namespace {

/// The same load or store, of the memory that comes next. `type` is that of an element.
Line following(Line access, CodeType type) {
  access.immediate += bytes_of(type, access.lanes);
  return access;
}

}  // namespace

LineId& CodeBuilder::place_of(const Line& line) {
  std::size_t hash =
      static_cast<std::size_t>(line.opcode) << 16 | static_cast<std::size_t>(line.type) << 8 | line.lanes;
  const auto mix = [&](std::size_t value) { hash = (hash ^ value) * 0x9E3779B97F4A7C15U + (hash >> 29); };
  for (const LineId operand : line.operands) mix(operand);
  mix(line.immediate);
  for (hash ^= hash >> 32;; ++hash) {
    LineId& place = known_[hash & (known_.size() - 1)];
    if (place < 0 || (lines_[place] == line && (place >= first_shared_ || depths_[place] == kClosed))) return place;
  }
}

LineId CodeBuilder::append(const Line& line, int depth) {
  scopes_[depth].order.push_back(size());
  lines_.push_back(line);
  depths_.push_back(depth);
  return size() - 1;
}

LineId CodeBuilder::add_effect(const Line& line) { return append(line, depth()); }

LineId CodeBuilder::add(const Line& line) {
  if (2 * known_count_ > std::ssize(known_)) {
    std::vector<LineId> old = std::exchange(known_, std::vector<LineId>(4 * known_.size(), -1));
    std::erase_if(old, [&](LineId id) { return id < 0 || depths_[id] == kClosed; });
    known_count_ = static_cast<int>(old.size());
    // Equal lines must not displace each other, so none counts as shared meanwhile.
    const LineId first_shared = std::exchange(first_shared_, size());
    for (const LineId id : old) place_of(lines_[id]) = id;
    first_shared_ = first_shared;
  }
  LineId& place = place_of(line);
  if (place >= 0 && depths_[place] != kClosed) return place;
  known_count_ += place < 0 ? 1 : 0;
  int depth = scopes_.back().floor;
  for (const LineId operand : line.operands) depth = std::max(depth, operand >= 0 ? depths_[operand] : 0);
  return place = append(line, depth);
}

LineId CodeBuilder::add_on_bits(Opcode opcode, LineId a, LineId b, LineId c) {
  const Line like = lines_[c >= 0 ? c : a];
  const auto sign = [&] { return add_number(like.type, like.lanes, -0.0); };
  const auto is_zero = [&](LineId id) { return lines_[id].opcode == Opcode::constant && lines_[id].immediate == 0; };
  switch (opcode) {
    case Opcode::negative: return add(Opcode::bit_xor, sign(), a);
    case Opcode::abs:
      return add(Opcode::bit_and, add_bits(like.type, like.lanes, is_wide(like.type) ? INT64_MAX : INT32_MAX), a);
    case Opcode::copysign: return add(Opcode::bit_or, add(Opcode::bit_and, sign(), b), add(Opcode::abs, a));
    case Opcode::select:
      if (is_zero(c)) return add(Opcode::bit_and, a, b);
      return is_zero(b) ? add(Opcode::and_not, a, c) : -1;
    default: return -1;
  }
}

LineId CodeBuilder::add(Opcode opcode, LineId a, LineId b, LineId c) {
  if (const LineId on_bits = is_for_machine_ ? add_on_bits(opcode, a, b, c) : -1; on_bits >= 0) return on_bits;
  const Line& last = lines_[c >= 0 ? c : (b >= 0 ? b : a)];
  return add({opcode, last.type, {a, b, c}, 0, last.lanes});
}

LineId CodeBuilder::add_as(Opcode opcode, CodeType type, LineId a, LineId b, std::int64_t immediate) {
  const Line& operand = lines_[a];
  if (opcode == Opcode::reinterpret && operand.opcode == Opcode::constant)
    return add_bits(type, operand.lanes, operand.immediate);
  if (opcode == Opcode::convert && type == CodeType::word && operand.opcode == opcode && operand.source == type)
    return operand.operands[0];
  const std::uint8_t lanes = type == CodeType::word ? 1 : operand.lanes;
  return add({opcode, type, {a, b, -1}, immediate, lanes, operand.type});
}

LineId CodeBuilder::add_bits(CodeType type, int lanes, std::int64_t bits) {
  if (!is_wide(type)) bits &= 0xFFFFFFFF;
  return add({.opcode = Opcode::constant, .type = type, .immediate = bits, .lanes = static_cast<std::uint8_t>(lanes)});
}

LineId CodeBuilder::add_number(CodeType type, int lanes, double value) {
  if (type == CodeType::f64) return add_bits(type, lanes, std::bit_cast<std::int64_t>(value));
  if (type == CodeType::f32) return add_bits(type, lanes, std::bit_cast<std::int32_t>(static_cast<float>(value)));
  return add_bits(type, lanes, static_cast<std::int64_t>(value));
}

LineId CodeBuilder::add_multiple(LineId word, std::int64_t factor) {
  return factor == 1 ? word : add({Opcode::multiply, CodeType::word, {word, -1, -1}, factor});
}

LineId CodeBuilder::with_lanes(LineId id, int lanes) {
  Line line = lines_[id];
  if (line.lanes == lanes) return id;
  if (line.opcode == Opcode::load) {
    line.opcode = Opcode::load_one;
  } else if (line.opcode != Opcode::constant) {
    line = {Opcode::broadcast, line.type, {id, -1, -1}};
  }
  line.lanes = static_cast<std::uint8_t>(lanes);
  return add(line);
}

LineId CodeBuilder::add_half(LineId id, bool is_upper) {
  const Line whole = lines_[id];
  if (whole.opcode == Opcode::broadcast) return with_lanes(whole.operands[0], whole.lanes / 2);
  if (whole.opcode == Opcode::join) return whole.operands[is_upper ? 1 : 0];
  if (whole.opcode == Opcode::constant) return add_bits(whole.type, whole.lanes / 2, whole.immediate);
  const auto lanes = static_cast<std::uint8_t>(whole.lanes / 2);
  return add({is_upper ? Opcode::upper_half : Opcode::reinterpret, whole.type, {id, -1, -1}, 0, lanes});
}

LineId CodeBuilder::add_join(LineId lower, LineId upper) {
  const Line low = lines_[lower];
  const Line high = lines_[upper];
  if (lower == upper && (low.lanes == 1 || low.opcode == Opcode::constant)) return with_lanes(lower, 2 * low.lanes);
  if (low.opcode == Opcode::reinterpret && high.opcode == Opcode::upper_half && low.operands == high.operands &&
      low.type == high.type && low.lanes == high.lanes) {
    return high.operands[0];
  }
  // Two neighbouring loads become one, if their version of memory is from outside the loop that moves their address.
  // That loop then does not write them, so the new load cannot see a later store, or wait for two narrow ones.
  if (low.opcode == Opcode::load && low.operands[2] >= 0 && high == following(low, low.type)) {
    Line both = low;
    both.lanes *= 2;
    if (depths_[low.operands[0]] < depths_[low.operands[2]]) return add(both);
  }
  return add({Opcode::join, low.type, {lower, upper, -1}, 0, static_cast<std::uint8_t>(2 * low.lanes)});
}

LineId CodeBuilder::add_variable(LineId start) {
  return add_effect({Opcode::variable, lines_[start].type, {start, -1, -1}, 0, lines_[start].lanes});
}

void CodeBuilder::open_scope(bool hoists) { scopes_.push_back({.floor = hoists ? scopes_.back().floor : depth() + 1}); }

void CodeBuilder::close_scope() {
  const std::vector<LineId> inner = std::move(scopes_.back().order);
  for (const LineId id : inner) {
    depths_[id] = kClosed;
  }
  scopes_.pop_back();
  scopes_.back().order.insert(scopes_.back().order.end(), inner.begin(), inner.end());
}

void CodeBuilder::add_patch(const Line& begin, const std::function<void()>& add_lines) {
  open_scope(false);
  add_effect(begin);
  add_lines();
  add_effect({Opcode::end_patch});
  close_scope();
}

void CodeBuilder::add_patch(LineId mask, const std::function<void()>& add_lines, bool recomputes) {
  const LineId first_shared = std::exchange(first_shared_, recomputes ? size() : first_shared_);
  add_patch({Opcode::begin_patch, CodeType::none, {mask, -1, -1}, 0, lines_[mask].lanes, lines_[mask].type}, add_lines);
  first_shared_ = first_shared;
}

void CodeBuilder::add_range_patch(LineId word, std::int32_t limit, const std::function<void()>& add_lines) {
  add_patch({Opcode::begin_patch, CodeType::none, {word, -1, -1}, limit, 1, CodeType::word}, add_lines);
}

void CodeBuilder::add_loop(const Loop& loop, const std::function<std::vector<LineId>(LineId)>& add_step) {
  open_scope(loop.hoists);
  for (const LineId carry : loop.carries) ++depths_[carry];
  const LineId counter = add_effect({Opcode::begin_loop, CodeType::word, {loop.begin, loop.end, -1}, loop.step});
  std::vector<LineId> next = add_step(counter);
  // One carry may become another, so each is read before any is assigned.
  for (std::size_t index = 0; index < next.size(); ++index) {
    LineId source = next[index];
    while (lines_[source].opcode == Opcode::reinterpret) source = lines_[source].operands[0];
    const bool is_other = source != loop.carries[index] && std::ranges::binary_search(loop.carries, source);
    if (is_other) next[index] = add_variable(next[index]);
  }
  for (std::size_t index = 0; index < next.size(); ++index) assign(loop.carries[index], next[index]);
  add_effect({Opcode::end_loop, CodeType::none, {counter, loop.end, -1}, loop.step});
  for (const LineId carry : loop.carries) --depths_[carry];
  close_scope();
}

void CodeBuilder::interleave(int count, const std::function<void(int)>& add_copy) {
  if (count == 1) return add_copy(0);
  constexpr int kLast = std::numeric_limits<int>::max();
  const LineId first_new = size();
  const std::size_t start = scopes_.back().order.size();
  std::vector<int> turns;  // per new line
  for (int copy = 0; copy < count; ++copy) {
    const std::size_t begin = scopes_.back().order.size();
    add_copy(copy);
    turns.resize(size() - first_new);
    int turn = 0;
    for (const LineId id : std::span(scopes_.back().order).subspan(begin)) {
      // Lines stay in their order from a patch on, and after all that they use.
      if (lines_[id].opcode == Opcode::begin_patch) turn = kLast;
      for (const LineId operand : lines_[id].operands) {
        if (operand >= first_new) turn = std::max(turn, turns[operand - first_new]);
      }
      turns[id - first_new] = turn;
      if (turn < kLast) ++turn;
    }
  }
  const std::span added = std::span(scopes_.back().order).subspan(start);
  std::multimap<int, LineId> by_turn;  // keeps the order within a turn
  for (const LineId id : added) by_turn.emplace(turns[id - first_new], id);
  std::ranges::transform(by_turn, added.begin(), [](const auto& entry) { return entry.second; });
}

/// Two stores in a row, of the halves of one vector to neighbouring places, become one.
std::vector<LineId> CodeBuilder::with_stores_joined(const std::vector<LineId>& order) {
  std::vector<LineId> joined;
  const auto joins_last = [&](LineId id) {
    Line& lower = lines_[joined.back()];
    if (lower.opcode != Opcode::store || lines_[id].opcode != Opcode::store) return false;
    const Line& low = lines_[lower.operands[0]];
    const Line& high = lines_[lines_[id].operands[0]];
    Line upper = following(lower, lower.source);
    upper.operands[0] = lines_[id].operands[0];
    if (upper != lines_[id] || low.opcode != Opcode::reinterpret || high.opcode != Opcode::upper_half ||
        low.operands != high.operands || low.type != high.type) {
      return false;
    }
    lower.operands[0] = high.operands[0];
    lower.lanes *= 2;
    return true;
  };
  for (LineId id : order) {
    while (!joined.empty() && joins_last(id)) {
      id = joined.back();
      joined.pop_back();
    }
    joined.push_back(id);
  }
  return joined;
}

Code CodeBuilder::finish(LineId result) && {
  std::vector<bool> is_needed(lines_.size());
  if (result >= 0) is_needed[result] = true;
  std::vector<LineId> order = with_stores_joined(scopes_[0].order);
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Line& line = lines_[*id];
    if (line.type == CodeType::none && line.opcode != Opcode::version) is_needed[*id] = true;
    for (const LineId operand : line.operands) {
      if (operand >= 0 && is_needed[*id]) is_needed[operand] = true;
    }
  }
  std::erase_if(order, [&](LineId id) { return !is_needed[id]; });
  return {std::move(lines_), std::move(order)};
}

}  // namespace weft::detail
