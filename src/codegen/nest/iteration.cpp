// A guarded product takes six instructions, and gradients are full of them. But it differs from a plain product only
// where that is NaN. So an iteration with several first takes plain products, and looks for a NaN in its results. Only
// if it finds one does it compute them again with care. It does the same if an Unlikely condition turns out to hold.

#include "codegen/nest/iteration.hpp"

#include <algorithm>
#include <bit>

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

int widest_bytes(const Region& region, const std::vector<bool>& varies) {
  std::int64_t widest = 4;
  for (std::size_t index = 0; index < region.steps.size(); ++index) {
    const Step& step = region.steps[index];
    if (!varies[index] && kind_of(step.op) != OpKind::reduction) continue;
    widest = std::max(widest, size_of(step.op == Op::iota ? iota_dtype(region, step) : step.dtype));
    widest = std::max(widest, size_of(step.dtype));
    for (const int operand : step.operands) widest = std::max(widest, size_of(region.steps[operand].dtype));
  }
  for (const Store& store : region.stores) widest = std::max(widest, size_of(region.steps[store.step].dtype));
  return static_cast<int>(widest);
}

}  // namespace

DType iota_dtype(const Region& region, const Step& iota) {
  std::int64_t reach = std::abs(iota.access.offset);
  for (int axis = 0; axis < region.domain.rank(); ++axis)
    reach += std::abs(iota.access.strides[axis]) * region.domain[axis];
  return iota.dtype != DType::i64 && std::in_range<std::int32_t>(reach) ? DType::i32 : DType::i64;
}

StepFacts::StepFacts(const Region& region, int vector_bytes)
    : use_count(region.steps.size()),
      shows_nan(region.steps.size(), true),
      decides_index(region.steps.size()),
      is_word(find_words(region)),
      packs(find_packs(region, vector_bytes / 8)) {
  for (const Step& step : region.steps) {
    const auto operand_varies = [&](int operand) { return varies[operand]; };
    varies.push_back(!step.reduced &&
                     (has_lane_stride(step.access) || std::ranges::any_of(step.operands, operand_varies)));
    for (const int operand : step.operands) ++use_count[operand];
  }
  lanes = vector_bytes / widest_bytes(region, varies);
  for (const Store& store : region.stores) ++use_count[store.step];
  for (int index = static_cast<int>(region.steps.size()) - 1; index >= 0; --index) {
    const Step& step = region.steps[index];
    for (const int operand : step.operands) {
      if (decides_index[index] || step.op == Op::require || step.op == Op::gather) decides_index[operand] = true;
    }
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
      words_(memory, region, facts.varies, points, version),
      values_(points.size() * region.steps.size(), -1) {}

bool Iteration::checks_word(int index) const {
  return region_.steps[index].op == Op::require && facts_.is_word[index] &&
         (points_[0].lanes == 1 || !facts_.varies[index]);
}

/// Words need no vectors, and a concat reads only the piece that the points lie in.
std::span<const int> Iteration::operands_of(int index) const {
  const Step& step = region_.steps[index];
  if (checks_word(index) || (step.op == Op::gather && facts_.is_word[step.operands[0]])) return {};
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
    for (const int operand : operands_of(index)) wanted[operand] = true;
  }
  return wanted;
}

bool Iteration::skips_guard(int index) const {
  return guards_ != Guards::kept && is_guarded(region_.steps[index]) && facts_.shows_nan[index] && !is_given_(index);
}

bool Iteration::is_assumed(int index) const {
  return guards_ == Guards::skipped && region_.steps[index].attributes.has<Unlikely>() &&
         !facts_.decides_index[index] && !is_given_(index);
}

void Iteration::add_doubt(LineId mask) {
  mask = mask_for(builder_, mask, CodeType::mask32);
  while (builder_[mask].lanes > points_[0].lanes)
    mask = builder_.add(Opcode::bit_or, builder_.add_half(mask, false), builder_.add_half(mask, true));
  mask = builder_.with_lanes(mask, points_[0].lanes);
  doubt_ = doubt_ < 0 ? mask : builder_.add(Opcode::bit_or, doubt_, mask);
}

void Iteration::compute(const std::vector<bool>& wanted, const std::function<bool(int)>& is_given, const Given& given,
                        const std::function<void(int step)>& on_ready) {
  is_given_ = is_given;
  given_ = given;
  const int count = static_cast<int>(wanted.size());
  const std::vector<bool> needed = needed_for(wanted);

  words_.load_overwritten();

  guards_ = Guards::skipped;
  std::vector<bool> is_unsure(count);
  std::vector<int> unsure_results;
  int skipped = 0;
  for (int index = 0; index < count; ++index) {
    if (!needed[index] || is_given_(index)) continue;
    skipped += is_assumed(index) ? 2 : (skips_guard(index) ? 1 : 0);
    is_unsure[index] = skips_guard(index) || is_assumed(index) ||
                       std::ranges::any_of(operands_of(index), [&](int operand) { return is_unsure[operand]; });
    if (is_unsure[index] && wanted[index]) unsure_results.push_back(index);
  }
  if (skipped < 2) guards_ = Guards::kept;

  for (int index = 0; index < count; ++index) {
    if (needed[index]) facts_.packs.members.empty() ? compute_step(index) : compute_with_packs(index);
    if (wanted[index] && guards_ == Guards::kept) on_ready(index);
  }
  if (guards_ == Guards::kept) return;
  repair(unsure_results, nan_witnesses(needed, wanted));
  for (int index = 0; index < count; ++index) {
    if (wanted[index]) on_ready(index);
  }
}

LineId Iteration::add_has_nan(std::span<const int> steps) {
  std::array<std::vector<LineId>, 2> by_width;
  for (const int step : steps) {
    for (std::size_t point = 0; point < points_.size(); ++point) {
      const LineId own = value(point, step);
      if (is_floating(region_.steps[step].dtype))
        by_width[is_wide(builder_[own].type) ? 1 : 0].push_back(builder_.with_lanes(own, points_[0].lanes));
    }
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
  return has_nan;
}

/// A guarded product at several points takes plain products first too, and is repaired on the spot.
void Iteration::compute_guarded(int index) {
  const Step& step = region_.steps[index];
  const auto add_at = [&](std::size_t point, Op op) {
    const int lanes = points_[0].lanes;
    return add_element(
        builder_, op,
        std::array{value_with_lanes(point, step.operands[0], lanes), value_with_lanes(point, step.operands[1], lanes)});
  };
  const auto at = [&](std::size_t point) -> LineId& { return value(point, index); };
  for (std::size_t point = 0; point < points_.size(); ++point) at(point) = add_at(point, Op::multiply);
  const LineId has_nan = add_has_nan({&index, 1});
  for (std::size_t point = 0; point < points_.size(); ++point) at(point) = builder_.add_variable(at(point));
  builder_.add_patch(has_nan, [&] {
    for (std::size_t point = 0; point < points_.size(); ++point) builder_.assign(at(point), add_at(point, step.op));
  });
}

std::vector<int> Iteration::nan_witnesses(const std::vector<bool>& needed, const std::vector<bool>& wanted) const {
  const int count = static_cast<int>(needed.size());
  const auto is_computed = [&](int index) { return needed[index] && !is_given_(index); };
  // A copy stands for its original.
  std::vector<int> original(count);
  std::vector<bool> is_suspect(count);
  std::vector<bool> is_result(count);
  for (int index = 0; index < count; ++index) {
    const Step& step = region_.steps[index];
    original[index] = is_computed(index) && step.op == Op::copy ? original[step.operands[0]] : index;
    if (!is_computed(index)) continue;
    is_suspect[index] =
        skips_guard(index) || std::ranges::any_of(operands_of(index), [&](int x) { return is_suspect[x]; });
    if (is_suspect[index] && wanted[index]) is_result[original[index]] = true;
  }
  std::vector<int> witnesses;
  std::vector<bool> is_seen(count);  // in a later result
  for (int index = count - 1; index >= 0; --index) {
    if (is_result[index] && !is_seen[index]) witnesses.push_back(index);
    const Op op = region_.steps[index].op;
    const bool is_strict = op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide ||
                           op == Op::negative || skips_guard(index);
    if (!is_strict || !is_computed(index) || !(is_result[index] || is_seen[index])) continue;
    for (const int operand : operands_of(index)) is_seen[original[operand]] = true;
  }
  return witnesses;
}

std::map<LineId, std::vector<int>> Iteration::whole_packs(const std::vector<int>& results) const {
  std::map<LineId, std::vector<int>> packs;
  for (const int step : results) {
    const auto found = pack_lanes_.find(value(0, step));
    if (found == pack_lanes_.end()) continue;
    const auto [pack, lane] = found->second;
    packs.try_emplace(pack, builder_[pack].lanes, -1).first->second[lane] = step;
  }
  std::erase_if(packs, [](const auto& pack) { return std::ranges::count(pack.second, -1) > 0; });
  return packs;
}

void Iteration::repair(std::vector<int> results, std::span<const int> witnesses) {
  LineId doubt = add_has_nan(witnesses);
  if (doubt >= 0 && doubt_ >= 0) add_doubt(doubt);
  if (doubt_ >= 0) doubt = doubt_;
  std::vector<bool> is_result(region_.steps.size());
  for (const int step : results) is_result[step] = true;
  const std::vector<bool> needed = needed_for(is_result);
  // The results that fill a pack share one variable, so that they can still be stored together.
  std::vector<std::pair<LineId, std::vector<int>>> packs;
  for (const auto& [pack, members] : whole_packs(results)) {
    packs.emplace_back(builder_.add_variable(pack), members);
    for (const int step : members) is_result[step] = false;
  }
  std::erase_if(results, [&](int step) { return !is_result[step]; });
  for (const int step : results) {
    for (std::size_t point = 0; point < points_.size(); ++point)
      value(point, step) = builder_.add_variable(value(point, step));
  }

  const auto compute_again = [&] {
    for (std::size_t point = 0; point < points_.size(); ++point) {
      Iteration careful(memory_, region_, facts_, points_.subspan(point, 1), version_);
      careful.is_given_ = is_given_;
      careful.given_ = given_;
      careful.guards_ = Guards::repaired;
      for (int index = 0; index < std::ssize(needed); ++index) {
        if (needed[index]) careful.compute_step(index);
        if (!is_result[index]) continue;
        const CodeType type = builder_[value(point, index)].type;
        const LineId exact = careful.value(0, index);
        builder_.assign(value(point, index), is_mask(type) ? mask_for(builder_, exact, type) : exact);
      }
      for (const auto& pack : packs) {
        const auto lane = [&](int number) { return careful.value(0, pack.second[number]); };
        builder_.assign(pack.first, add_vector(builder_, builder_[pack.first].lanes, lane));
      }
    }
  };
  builder_.add_patch(doubt, compute_again, true);
  for (const auto& [variable, members] : packs) {
    for (int lane = 0; lane < std::ssize(members); ++lane) value(0, members[lane]) = add_lane(builder_, variable, lane);
  }
}

void Iteration::compute_step(int index) {
  if (points_.size() > 2 && is_guarded(region_.steps[index]) && facts_.varies[index] && !skips_guard(index) &&
      !is_given_(index))
    return compute_guarded(index);
  builder_.interleave(static_cast<int>(points_.size()), [&](int point) {
    value(point, index) = is_given_(index) ? given_(index, points_[point]) : add_step(point, index);
  });
}

/// A pack is computed when its first member is due. That brings forward whatever the other members need.
void Iteration::compute_with_packs(int index) {
  for (std::vector<int> pending{index}; !pending.empty();) {
    const int next = pending.back();
    const int pack = facts_.packs.pack_of[next];
    const std::span<const int> members = pack >= 0 ? facts_.packs.members[pack] : std::span(&next, 1);
    const std::size_t waiting = pending.size();
    for (const int member : values_[next] < 0 && !is_given_(next) ? members : std::span<const int>()) {
      std::ranges::copy_if(operands_of(member), std::back_inserter(pending), [&](int x) { return values_[x] < 0; });
    }
    if (pending.size() > waiting) continue;
    if (values_[next] < 0) pack >= 0 ? compute_pack(members) : compute_step(next);
    pending.pop_back();
  }
}

void Iteration::compute_pack(std::span<const int> members) {
  const auto count = static_cast<int>(members.size());
  std::vector<LineId> in;
  for (std::size_t side = 0; side < region_.steps[members[0]].operands.size(); ++side) {
    const auto operand = [&](int lane) {
      return values_[region_.steps[members[std::min(lane, count - 1)]].operands[side]];
    };
    const CodeType type = builder_[operand(0)].type;
    in.push_back(add_vector(builder_, static_cast<int>(std::bit_ceil(members.size())), [&](int lane) {
      return is_mask(type) ? mask_for(builder_, operand(lane), type) : operand(lane);
    }));
  }
  // If any member keeps its guard, all do.
  const auto leader =
      std::ranges::find_if(members, [&](int member) { return !skips_guard(member) && !is_assumed(member); });
  const LineId all = add_arithmetic(leader != members.end() ? *leader : members[0], in);
  for (int lane = 0; lane < count; ++lane) {
    values_[members[lane]] = add_lane(builder_, all, lane);
    if (is_float(builder_[all].type)) pack_lanes_[values_[members[lane]]] = {all, lane};
  }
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
  if (step.op == Op::concat) return value(point, operands_of(index)[0]);
  if (step.op == Op::gather) return add_gather(point, step);
  if (checks_word(index)) return builder_.add_as(Opcode::convert, CodeType::i64, words_.word(point, index, 0));

  int lanes = 1;
  for (const int operand : step.operands) lanes = std::max<int>(lanes, builder_[value(point, operand)].lanes);
  std::array<LineId, 3> all{};
  const std::span in = std::span(all).first(step.operands.size());
  std::ranges::transform(step.operands, in.begin(),
                         [&](int operand) { return value_with_lanes(point, operand, lanes); });
  if (step.op == Op::require) return add_require(memory_, step, in[0], in[1]);
  return add_arithmetic(index, in);
}

LineId Iteration::add_arithmetic(int index, std::span<const LineId> in) {
  const Step& step = region_.steps[index];
  if (is_assumed(index)) {
    add_doubt(in[0]);
    return in[2];
  }
  const bool is_neutral = (step.op == Op::multiply || step.op == Op::divide || skips_guard(index)) &&
                          is_floating(step.dtype) &&
                          in[1] == builder_.add_number(code_type(step.dtype), builder_[in[1]].lanes, 1);
  if (is_neutral) return in[0];
  if (skips_guard(index)) return add_product(step, in[0], in[1]);
  if (step.op == Op::tanh_slope && region_.steps[step.operands[0]].op == Op::tanh)
    return add_slope_beside_tanh(builder_, in[0], in[1]);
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
  const CodeType type = code_type(dtype);
  const auto add_part = [&](int first, int lanes) {
    const LineId word = add_position(builder_, step.access, point, first);
    const LineId start = builder_[word].opcode == Opcode::constant
                             ? builder_.add_bits(type, 1, builder_[word].immediate)
                             : builder_.add_as(Opcode::convert, type, word);
    if (lanes == 1) return start;
    const Line ramp{.opcode = Opcode::ramp,
                    .type = type,
                    .immediate = step.access.strides[-1],
                    .lanes = static_cast<std::uint8_t>(lanes)};
    return builder_.add(Opcode::add, builder_.with_lanes(start, lanes), builder_.add(ramp));
  };
  const LineId positions =
      has_lane_stride(step.access) ? add_padded(builder_, point.lanes, point.padding, add_part) : add_part(0, 1);
  return add_operation(builder_, Op::cast, dtype, step.dtype, {&positions, 1});
}

LineId Iteration::index_word(std::size_t point, int step, int lane) {
  if (facts_.is_word[step]) return words_.word(point, step, lane);
  return builder_.add_as(Opcode::convert, CodeType::word, add_lane(builder_, value(point, step), lane));
}

LineId Iteration::add_gather(std::size_t point, const Step& step) {
  const Point& at = points_[point];
  const int indices = step.operands[0];
  VectorPlace place = place_of(memory_, step.access, step.dtype, at);
  if (at.lanes == 1 || !facts_.varies[indices]) {
    // The index is the same for the whole row, so it goes before the terms that change along it.
    place.address.terms.insert(place.address.terms.begin() + 1,
                               {index_word(point, indices, 0), step.access.index_stride * size_of(step.dtype)});
    return memory_.load(place, version_);
  }
  const auto add_element = [&](int lane) {
    return memory_.load(place.lane(lane, index_word(point, indices, lane), step.access.index_stride), version_);
  };
  return add_padded(builder_, at.lanes, at.padding,
                    [&](int first, int lanes) { return add_vector(builder_, lanes, add_element, first); });
}

}  // namespace weft::detail
