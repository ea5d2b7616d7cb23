// A guarded product takes six instructions, and gradients are full of them. But it differs from a plain product only
// where that is NaN. So an iteration with several first takes plain products, and looks for a NaN in its results. Only
// if it finds one does it compute them again with care.

#include "codegen/nest/iteration.hpp"

#include <algorithm>

#include "codegen/element.hpp"
#include "codegen/nest/operations.hpp"

namespace weft::detail {

namespace {

bool is_guarded(const Step& step) {
  return (step.op == Op::mul_or_zero || step.op == Op::times_slope) && is_floating(step.dtype);
}

/// Whether a NaN in any float operand gives a NaN, or else makes no difference.
bool passes_nan(const Step& step) {
  using enum Op;
  constexpr std::array kOps{add,   subtract, multiply, divide, negative, abs,     sqrt,        copy,       cast,
                            where, concat,   confine,  relu,   maximum,  minimum, mul_or_zero, times_slope};
  const bool is_function = has_formula(step.op) && step.operands.size() == 1;
  return is_floating(step.dtype) && (is_function || std::ranges::find(kOps, step.op) != kOps.end());
}

bool has_lane_stride(const Access& access) { return !access.strides.empty() && access.strides[-1] != 0; }

}  // namespace

VectorPlace place_of(const Memory& memory, const Access& access, DType dtype, const Point& point) {
  VectorPlace place{access.slot, memory.locate(access.slot), dtype, point.lanes};
  place.address.offset += access.offset;
  for (int axis = 0; axis < access.strides.rank(); ++axis) {
    const AxisPosition& position = point.first[axis];
    place.lane_bytes = access.strides[axis] * size_of(dtype);
    place.address.offset += position.offset * place.lane_bytes;
    if (position.counter >= 0 && place.lane_bytes != 0)
      place.address.terms.push_back({position.counter, place.lane_bytes});
  }
  return place;
}

DType iota_dtype(const Region& region, const Step& iota) {
  std::int64_t reach = std::abs(iota.access.offset);
  for (int axis = 0; axis < region.domain.rank(); ++axis)
    reach += std::abs(iota.access.strides[axis]) * region.domain[axis];
  return iota.dtype != DType::i64 && std::in_range<std::int32_t>(reach) ? DType::i32 : DType::i64;
}

StepFacts::StepFacts(const Region& region) : use_count(region.steps.size()), shows_nan(region.steps.size(), true) {
  for (const Step& step : region.steps) {
    const auto operand_varies = [&](int operand) { return varies[operand]; };
    varies.push_back(!step.reduced &&
                     (has_lane_stride(step.access) || std::ranges::any_of(step.operands, operand_varies)));
    for (const int operand : step.operands) ++use_count[operand];
  }
  for (const Store& store : region.stores) ++use_count[store.step];
  for (int index = static_cast<int>(region.steps.size()) - 1; index >= 0; --index) {
    const Step& step = region.steps[index];
    if (kind_of(step.op) == OpKind::reduction || (shows_nan[index] && passes_nan(step))) continue;
    for (const int operand : step.operands) shows_nan[operand] = false;
  }
}

Iteration::Iteration(Memory& memory, const Region& region, const StepFacts& facts, std::span<const Point> points,
                     LineId version)
    : memory_(memory),
      builder_(memory.builder()),
      region_(region),
      facts_(facts),
      points_(points),
      version_(version),
      values_(points.size() * region.steps.size(), -1) {}

/// A concat reads only the piece that the points lie in.
std::span<const int> Iteration::operands_of(const Step& step) const {
  if (step.op != Op::concat) return step.operands;
  const auto contains_points = [&](const Bound& bound) {
    const std::int64_t position = points_[0].first[bound.axis].sample;
    return position >= bound.begin && position < bound.end;
  };
  const Box* box = &region_.boxes[step.attributes.as<Ordinal>().number];
  std::size_t piece = 0;
  while (!std::ranges::all_of(box[piece], contains_points)) ++piece;
  return std::span(step.operands).subspan(piece, 1);
}

std::vector<bool> Iteration::needed_for(std::vector<bool> wanted) const {
  for (int index = static_cast<int>(wanted.size()) - 1; index >= 0; --index) {
    if (!wanted[index] || is_given_(index)) continue;
    for (const int operand : operands_of(region_.steps[index])) wanted[operand] = true;
  }
  return wanted;
}

bool Iteration::skips_guard(int index) const {
  return guards_ != Guards::kept && is_guarded(region_.steps[index]) && facts_.shows_nan[index] && !is_given_(index);
}

void Iteration::compute(const std::vector<bool>& wanted, const std::function<bool(int)>& is_given, const Given& given,
                        const std::function<void(int step)>& on_ready) {
  is_given_ = is_given;
  given_ = given;
  const int count = static_cast<int>(wanted.size());
  const std::vector<bool> needed = needed_for(wanted);

  guards_ = Guards::skipped;
  std::vector<bool> is_unsure(count);
  std::vector<int> unsure_results;
  int skipped = 0;
  for (int index = 0; index < count; ++index) {
    if (!needed[index] || is_given_(index)) continue;
    skipped += skips_guard(index) ? 1 : 0;
    is_unsure[index] = skips_guard(index) || std::ranges::any_of(operands_of(region_.steps[index]),
                                                                 [&](int operand) { return is_unsure[operand]; });
    if (is_unsure[index] && wanted[index]) unsure_results.push_back(index);
  }
  if (skipped < 2) guards_ = Guards::kept;

  for (int index = 0; index < count; ++index) {
    if (needed[index]) compute_step(index);
    if (wanted[index] && guards_ == Guards::kept) on_ready(index);
  }
  if (guards_ == Guards::kept) return;
  repair(unsure_results);
  for (int index = 0; index < count; ++index) {
    if (wanted[index]) on_ready(index);
  }
}

void Iteration::repair(const std::vector<int>& results) {
  const int lanes = points_[0].lanes;
  const auto at = [&](std::size_t point, int step) -> LineId& { return values_[point * region_.steps.size() + step]; };
  std::array<std::vector<LineId>, 2> by_width;
  for (const int step : results) {
    for (std::size_t point = 0; point < points_.size(); ++point)
      by_width[is_wide(builder_[at(point, step)].type) ? 1 : 0].push_back(builder_.with_lanes(at(point, step), lanes));
  }
  LineId has_nan = -1;
  for (const std::vector<LineId>& values : by_width) {
    for (std::size_t index = 0; index < values.size(); index += 2) {
      const LineId pair =
          builder_.add_comparison(Opcode::unordered, values[index], values[std::min(index + 1, values.size() - 1)]);
      has_nan =
          has_nan < 0 ? pair : builder_.add(Opcode::bit_or, mask_for(builder_, has_nan, builder_[pair].type), pair);
    }
  }
  std::vector<bool> is_result(region_.steps.size());
  for (const int step : results) {
    is_result[step] = true;
    for (std::size_t point = 0; point < points_.size(); ++point)
      at(point, step) = builder_.add_variable(at(point, step));
  }

  const auto compute_again = [&] {
    const std::vector<bool> needed = needed_for(is_result);
    for (std::size_t point = 0; point < points_.size(); ++point) {
      Iteration careful(memory_, region_, facts_, points_.subspan(point, 1), version_);
      careful.is_given_ = is_given_;
      careful.given_ = given_;
      careful.guards_ = Guards::repaired;
      for (int index = 0; index < std::ssize(needed); ++index) {
        if (needed[index]) careful.compute_step(index);
        if (is_result[index]) builder_.assign(at(point, index), careful.value(0, index));
      }
    }
  };
  builder_.add_patch(has_nan, compute_again, true);
}

void Iteration::compute_step(int index) {
  builder_.interleave(static_cast<int>(points_.size()), [&](int point) {
    values_[point * region_.steps.size() + index] =
        is_given_(index) ? given_(index, points_[point]) : add_step(point, index);
  });
}

bool Iteration::is_plain_product(int index) const {
  const Step& step = region_.steps[index];
  return (step.op == Op::multiply && is_floating(step.dtype) && !is_given_(index)) || skips_guard(index);
}

// Fusing changes the rounding, so it must not depend on the lanes: every element gets the same arithmetic.
int Iteration::fused_operand(int index) const {
  const Step& step = region_.steps[index];
  if (step.op != Op::add && step.op != Op::subtract) return -1;
  for (const int side : {1, 0}) {
    const int operand = step.operands[side];
    const bool may_fuse = skips_guard(operand) || (step.attributes.has<Contractible>() && is_plain_product(operand));
    if (may_fuse && facts_.use_count[operand] == 1 && facts_.varies[operand] == facts_.varies[index]) return side;
  }
  return -1;
}

LineId Iteration::value_with_lanes(std::size_t point, int step, int lanes) const {
  const LineId own = value(point, step);
  // A wide mask of one lane may meet more lanes than a vector holds of its width.
  const bool narrows = region_.steps[step].dtype == DType::boolean && builder_[own].lanes < lanes;
  return builder_.with_lanes(narrows ? mask_for(builder_, own, CodeType::mask32) : own, lanes);
}

LineId Iteration::add_to(LineId total, std::size_t point, int step) const {
  const Line term = builder_[value(point, step)];
  if (term.opcode == Opcode::multiply && is_plain_product(step) && facts_.use_count[step] == 1 &&
      term.lanes == builder_[total].lanes) {
    return builder_.add(Opcode::fma, term.operands[0], term.operands[1], total);
  }
  return builder_.add(Opcode::add, total, builder_.with_lanes(value(point, step), builder_[total].lanes));
}

LineId Iteration::add_step(std::size_t point, int index) {
  const Step& step = region_.steps[index];
  const Point& at = points_[point];
  if (step.op == Op::input) return memory_.load(place_of(memory_, step.access, step.dtype, at), version_);
  if (step.op == Op::fill) return add_scalar(builder_, step.attributes.as<FillValue>().value, 1);
  if (step.op == Op::iota) return add_iota(at, step);
  const LineId first = value(point, operands_of(step)[0]);
  if (step.op == Op::concat) return first;
  if (step.op == Op::gather) return add_gather(at, step, first);

  int lanes = 1;
  for (const int operand : step.operands) lanes = std::max<int>(lanes, builder_[value(point, operand)].lanes);
  std::array<LineId, 3> all{};
  const std::span in = std::span(all).first(step.operands.size());
  std::ranges::transform(step.operands, in.begin(),
                         [&](int operand) { return value_with_lanes(point, operand, lanes); });
  if (step.op == Op::require) return add_require(step, in[0], in[1]);
  if (skips_guard(index)) return add_product(step, in[0], in[1]);
  if (const int side = fused_operand(index); side >= 0 && builder_[in[side]].opcode == Opcode::multiply) {
    const Opcode opcode = step.op == Op::add ? Opcode::fma : (side == 0 ? Opcode::fms : Opcode::fnma);
    return builder_.add(opcode, builder_[in[side]].operands[0], builder_[in[side]].operands[1], in[1 - side]);
  }
  return add_operation(builder_, step.op, region_.steps[step.operands.back()].dtype, step.dtype, in);
}

LineId Iteration::add_product(const Step& step, LineId a, LineId b) {
  const LineId plain = builder_.add(Opcode::multiply, a, b);
  if (guards_ == Guards::skipped) return plain;
  const LineId guarded = add_element(builder_, step.op, std::array{a, b});
  const auto is_nan = [&](LineId x) { return builder_.add_comparison(Opcode::unordered, x, x); };
  const LineId is_spurious = builder_.add(Opcode::and_not, is_nan(guarded), is_nan(plain));
  return builder_.add(Opcode::multiply, builder_.add(Opcode::and_not, is_spurious, a),
                      builder_.add(Opcode::and_not, is_spurious, b));
}

LineId Iteration::add_iota(const Point& point, const Step& step) {
  const DType dtype = iota_dtype(region_, step);
  const Strides& strides = step.access.strides;
  std::int64_t offset = step.access.offset;
  for (int axis = 0; axis < strides.rank(); ++axis) offset += strides[axis] * point.first[axis].offset;
  LineId word = builder_.add_word(offset);
  for (int axis = 0; axis < strides.rank(); ++axis) {
    const LineId counter = point.first[axis].counter;
    if (counter >= 0 && strides[axis] != 0)
      word = builder_.add(Opcode::add, word, builder_.add_multiple(counter, strides[axis]));
  }
  LineId positions = builder_[word].opcode == Opcode::constant
                         ? builder_.add_bits(code_type(dtype), 1, offset)
                         : builder_.add_as(Opcode::convert, code_type(dtype), word);
  if (has_lane_stride(step.access) && point.lanes > 1) {
    const LineId ramp = builder_.add({.opcode = Opcode::ramp,
                                      .type = code_type(dtype),
                                      .immediate = strides[-1],
                                      .lanes = static_cast<std::uint8_t>(point.lanes)});
    positions = builder_.add(Opcode::add, builder_.with_lanes(positions, point.lanes), ramp);
  }
  return add_operation(builder_, Op::cast, dtype, step.dtype, {&positions, 1});
}

LineId Iteration::add_gather(const Point& point, const Step& step, LineId indices) {
  VectorPlace place = place_of(memory_, step.access, step.dtype, point);
  const auto index = [&](int lane) {
    return builder_.add_as(Opcode::convert, CodeType::word, add_lane(builder_, indices, lane));
  };
  if (builder_[indices].lanes == 1) {
    // The index is the same for the whole row, so it goes before the terms that change along it.
    place.address.terms.insert(place.address.terms.begin() + 1,
                               {index(0), step.access.index_stride * size_of(step.dtype)});
    return memory_.load(place, version_);
  }
  return add_vector(builder_, point.lanes, [&](int lane) {
    return memory_.load(place.lane(lane, index(lane), step.access.index_stride), version_);
  });
}

LineId Iteration::add_require(const Step& step, LineId holds, LineId value) {
  holds = mask_for(builder_, holds, CodeType::i64);
  const LineId fails = add_operation(builder_, Op::logical_not, DType::boolean, DType::boolean, {&holds, 1});
  const LineId checked = builder_.add_variable(value);
  builder_.add_patch(fails, [&] {
    const LineId failure = memory_.locate(Memory::kFailureSlot).terms[0].word;
    const std::int64_t check = step.attributes.as<Ordinal>().number;
    builder_.add_effect({Opcode::call,
                         CodeType::none,
                         {fails, checked, failure},
                         check << 8 | static_cast<std::int64_t>(Op::require),
                         builder_[value].lanes,
                         CodeType::i64});
    builder_.assign(checked, builder_.add(Opcode::and_not, fails, checked));
  });
  return checked;
}

}  // namespace weft::detail
