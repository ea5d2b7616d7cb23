#include "codegen/nest/indices.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "codegen/nest/operations.hpp"

namespace weft::detail {

namespace {

using std::int64_t;

bool is_index_dtype(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

std::optional<int64_t> small_constant(const Step& step) {
  if (step.op != Op::fill || !is_index_dtype(step.dtype)) return std::nullopt;
  const auto value = step.attributes.as<FillValue>().value.as<int64_t>();
  return std::in_range<std::int32_t>(value) ? std::optional(value) : std::nullopt;
}

/// What `require_in_range` makes: the step `index` must be below `size`, and may count from the end if it `wraps`.
struct RangeCheck {
  int index;
  int64_t size;
  bool wraps;
};

std::optional<RangeCheck> range_check(const Region& region, const Step& require) {
  const auto operand = [&](const Step& step, int number) -> const Step& { return region.steps[step.operands[number]]; };
  const Step& holds = operand(require, 0);
  if (holds.op != Op::logical_and || operand(holds, 0).op != Op::less_equal || operand(holds, 1).op != Op::less)
    return std::nullopt;
  const int index = operand(holds, 1).operands[0];
  const std::optional<int64_t> low = small_constant(operand(operand(holds, 0), 0));
  const int64_t size = small_constant(operand(operand(holds, 1), 1)).value_or(0);
  if (size <= 0 || operand(holds, 0).operands[1] != index) return std::nullopt;
  if (low == 0 && require.operands[1] == index) return RangeCheck{index, size, false};

  // where(holds && index < 0, index + size, index)
  const auto is = [&](const Step& step, Op op, int64_t constant) {
    return step.op == op && step.operands[0] == index && small_constant(operand(step, 1)) == constant;
  };
  const Step& value = operand(require, 1);
  if (low != -size || value.op != Op::where || value.operands[2] != index || !is(operand(value, 1), Op::add, size))
    return std::nullopt;
  const Step& condition = operand(value, 0);
  const bool wraps = condition.op == Op::logical_and && condition.operands[0] == require.operands[0] &&
                     is(operand(condition, 1), Op::less, 0);
  return wraps ? std::optional(RangeCheck{index, size, true}) : std::nullopt;
}

}  // namespace

std::vector<bool> find_words(const Region& region) {
  std::vector<bool> is_word;
  const auto can_be_word = [&](const Step& step) {
    if (!is_index_dtype(step.dtype) || step.reduced) return false;
    const bool has_words = std::ranges::all_of(step.operands, [&](int operand) { return is_word[operand]; });
    const bool has_constant = step.operands.size() == 2 && small_constant(region.steps[step.operands[1]]);
    switch (step.op) {
      case Op::input:
      case Op::fill: return true;
      case Op::iota: return step.dtype == DType::i64;
      case Op::copy:
      case Op::gather: return has_words;
      case Op::cast:
      case Op::add:
      case Op::subtract: return has_words && step.dtype == DType::i64;
      case Op::multiply: return has_words && has_constant && step.dtype == DType::i64;
      case Op::require: {
        const std::optional<RangeCheck> check = range_check(region, step);
        return check && is_word[check->index];
      }
      default: return false;
    }
  };
  for (const Step& step : region.steps) is_word.push_back(can_be_word(step));
  return is_word;
}

LineId add_require(Memory& memory, const Step& step, LineId holds, LineId value) {
  CodeBuilder& builder = memory.builder();
  holds = mask_for(builder, holds, CodeType::i64);
  const LineId fails = add_operation(builder, Op::logical_not, DType::boolean, DType::boolean, {&holds, 1});
  const LineId checked = builder.add_variable(value);
  builder.add_patch(fails, [&] {
    const LineId failure = memory.locate(Memory::kFailureSlot).terms[0].word;
    const std::int64_t check = step.attributes.as<Ordinal>().number;
    builder.add_effect({Opcode::call,
                        CodeType::none,
                        {fails, checked, failure},
                        check << 8 | static_cast<std::int64_t>(Op::require),
                        builder[value].lanes,
                        CodeType::i64});
    builder.assign(checked, builder.add(Opcode::and_not, fails, checked));
  });
  return checked;
}

LineId IndexWords::word(std::size_t point, int step, int lane) {
  const std::tuple key{point, step, varies_[step] ? lane : 0};
  if (const auto known = words_.find(key); known != words_.end()) return known->second;
  return words_[key] = add_word(point, region_.steps[step], std::get<2>(key));
}

void IndexWords::load_overwritten() {
  for (int index = 0; index < std::ssize(region_.steps); ++index) {
    const Step& step = region_.steps[index];
    const auto overwrites = [&](const Store& store) {
      return store.access.slot == step.access.slot && store.access.offset == step.access.offset;
    };
    if (step.op != Op::input || !is_index_dtype(step.dtype) || std::ranges::none_of(region_.stores, overwrites))
      continue;
    for (std::size_t point = 0; point < points_.size(); ++point) {
      for (int lane = 0; lane < points_[point].lanes - points_[point].padding; ++lane) word(point, index, lane);
    }
  }
}

LineId IndexWords::add_word(std::size_t point, const Step& step, int lane) {
  const auto operand = [&](int number) { return word(point, step.operands[number], lane); };
  const auto place = [&] { return place_of(memory_, step.access, step.dtype, points_[point]); };
  switch (step.op) {
    case Op::input: return memory_.load_as_word(place().lane(lane), version_);
    case Op::gather: return memory_.load_as_word(place().lane(lane, operand(0), step.access.index_stride), version_);
    case Op::fill: return builder_.add_word(step.attributes.as<FillValue>().value.as<int64_t>());
    case Op::iota: return add_position(builder_, step.access, points_[point], lane);
    case Op::add:
    case Op::subtract: {
      const LineId first = operand(0);
      return builder_.add(step.op == Op::add ? Opcode::add : Opcode::subtract, first, operand(1));
    }
    case Op::multiply:
      return builder_.add_multiple(operand(0), small_constant(region_.steps[step.operands[1]]).value_or(0));
    case Op::require: return add_checked(step, point, lane);
    default: return operand(0);
  }
}

/// One unsigned comparison finds both an index that counts from the end and one that is out of range.
LineId IndexWords::add_checked(const Step& require, std::size_t point, int lane) {
  const RangeCheck check = range_check(region_, require).value_or(RangeCheck{});
  const LineId checked = builder_.add_variable(word(point, check.index, lane));
  builder_.add_range_patch(checked, static_cast<std::int32_t>(check.size), [&] {
    const auto number = [&](int64_t value) { return builder_.add_bits(CodeType::i64, 1, value); };
    const LineId index = builder_.add_as(Opcode::convert, CodeType::i64, checked);
    const LineId holds =
        builder_.add(Opcode::bit_and, builder_.add_comparison(Opcode::less, index, number(0)),
                     builder_.add_comparison(Opcode::less, number(check.wraps ? -check.size - 1 : 0), index));
    const LineId wrapped = builder_.add(Opcode::add, index, builder_.add(Opcode::bit_and, holds, number(check.size)));
    builder_.assign(checked,
                    builder_.add_as(Opcode::convert, CodeType::word, add_require(memory_, require, holds, wrapped)));
  });
  return checked;
}

}  // namespace weft::detail
