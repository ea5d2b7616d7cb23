#pragma once

#include <functional>
#include <span>

#include "codegen/code.hpp"

namespace weft::detail {

/// Writes Code. A line without effects is added only once, and goes outside every loop that it does not depend on.
class CodeBuilder {
 public:
  /// For a machine, work on signs and choices of zero become operations on bits.
  explicit CodeBuilder(bool is_for_machine = false) : is_for_machine_(is_for_machine) {}

  const Line& operator[](LineId id) const { return lines_[id]; }
  int size() const { return static_cast<int>(lines_.size()); }

  /// For a line without effects.
  LineId add(const Line& line);
  /// A line that has the type and the lanes of its last operand.
  LineId add(Opcode opcode, LineId a, LineId b = -1, LineId c = -1);
  /// A line of another type than its operands, but with their lanes.
  LineId add_as(Opcode opcode, CodeType type, LineId a, LineId b = -1, std::int64_t immediate = 0);
  LineId add_comparison(Opcode opcode, LineId a, LineId b) { return add_as(opcode, mask_like(lines_[a].type), a, b); }
  /// A line that stays where it is put.
  LineId add_effect(const Line& line);

  LineId add_bits(CodeType type, int lanes, std::int64_t bits);
  /// `value` is converted to the type.
  LineId add_number(CodeType type, int lanes, double value);
  LineId add_word(std::int64_t value) { return add_bits(CodeType::word, 1, value); }
  LineId add_multiple(LineId word, std::int64_t factor);
  /// `id` itself if it has these lanes. Otherwise it must have one, which is repeated.
  LineId with_lanes(LineId id, int lanes);
  /// The lower or the upper half of the lanes.
  LineId add_half(LineId id, bool is_upper);
  LineId add_join(LineId lower, LineId upper);

  LineId add_variable(LineId start);
  void assign(LineId variable, LineId value) { add_effect({Opcode::assign, CodeType::none, {variable, value, -1}}); }

  /// What `add_lines` adds runs only if `mask` holds in some lane. With `recomputes`, it shares no line with the code
  /// before it, so that it keeps none of those values in a register.
  void add_patch(LineId mask, const std::function<void()>& add_lines, bool recomputes = false);
  /// The same, if a word is negative or not below `limit`.
  void add_range_patch(LineId word, std::int32_t limit, const std::function<void()>& add_lines);

  struct Loop {
    LineId begin;
    LineId end;
    std::int64_t step = 1;
    /// The variables that change from step to step, in the order in which they were added.
    std::vector<LineId> carries{};
    /// Whether work may be moved out of it. That does not pay for a loop that may well take no step.
    bool hoists = true;
  };
  /// `add_step(counter)` adds the lines of one step, and returns the next value of each carry.
  void add_loop(const Loop& loop, const std::function<std::vector<LineId>(LineId)>& add_step);

  /// Calls `add_copy` with each number below `count`, and then takes a line from each call's lines in turn. A processor
  /// looks too few instructions ahead to overlap long chains of them on its own.
  void interleave(int count, const std::function<void(int)>& add_copy);

  /// Drops the lines that neither an effect nor `result` needs.
  Code finish(LineId result = -1) &&;

 private:
  /// The whole function, or the inside of a loop or a patch.
  struct Scope {
    std::vector<LineId> order{};
    /// The depth of the outermost scope that a line may move out to.
    int floor = 0;
  };

  static constexpr int kClosed = -1;

  /// The place in `known_` that holds this line, or else where it belongs.
  LineId& place_of(const Line& line);
  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  LineId append(const Line& line, int depth);
  void open_scope(bool hoists);
  void close_scope();
  void add_patch(const Line& begin, const std::function<void()>& add_lines);
  std::vector<LineId> with_stores_joined(const std::vector<LineId>& order);
  /// -1 if the line stays as it is.
  LineId add_on_bits(Opcode opcode, LineId a, LineId b, LineId c);

  bool is_for_machine_;
  std::vector<Line> lines_;
  std::vector<int> depths_;  // per line. It is kClosed once its scope has ended
  std::vector<Scope> scopes_{Scope()};
  /// A hash table of the lines without effects, with open addressing. Its size is a power of two, and -1 is a free
  /// place.
  std::vector<LineId> known_ = std::vector<LineId>(64, -1);
  int known_count_ = 0;
  LineId first_shared_ = 0;  // no line before this one may be shared
};

}  // namespace weft::detail
