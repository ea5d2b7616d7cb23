#include "codegen/nest/memory.hpp"

#include <algorithm>
#include <utility>

#include "codegen/nest/operations.hpp"

namespace weft::detail {

VectorPlace VectorPlace::lane(int number, LineId index, std::int64_t index_stride) const {
  VectorPlace one{slot, address, dtype};
  one.address.offset += number * lane_bytes;
  if (index >= 0) one.address.terms.push_back({index, index_stride * size_of(dtype)});
  return one;
}

VectorPlace VectorPlace::part(int first, int count) const {
  VectorPlace some{slot, address, dtype, count, lane_bytes};
  some.address.offset += first * lane_bytes;
  return some;
}

LineId add_lane(CodeBuilder& builder, LineId vector, int lane) {
  for (int half = builder[vector].lanes / 2; half > 0; half /= 2) vector = builder.add_half(vector, (lane & half) != 0);
  return vector;
}

LineId add_vector(CodeBuilder& builder, int count, const std::function<LineId(int)>& lane, int first) {
  if (count == 1) return lane(first);
  const LineId lower = add_vector(builder, count / 2, lane, first);
  return builder.add_join(lower, add_vector(builder, count / 2, lane, first + count / 2));
}

LineId add_padded(CodeBuilder& builder, int lanes, int padding, const std::function<LineId(int, int)>& part,
                  int first) {
  const int half = lanes / 2;
  if (padding == 0) return part(first, lanes);
  if (padding == lanes - 1) return builder.with_lanes(part(first, 1), lanes);
  const LineId lower = add_padded(builder, half, std::max(padding - half, 0), part, first);
  return builder.add_join(lower, padding >= half ? lower : add_padded(builder, half, padding, part, first + half));
}

void for_each_part(CodeBuilder& builder, LineId vector, int padding, const std::function<void(int, LineId)>& use) {
  int first = 0;
  for (int half = builder[vector].lanes / 2; padding > 0; half /= 2) {
    const bool has_two = padding < half;
    if (has_two) use(std::exchange(first, first + half), builder.add_half(vector, false));
    vector = builder.add_half(vector, has_two);
    if (!has_two) padding -= half;
  }
  use(first, vector);
}

Memory::Memory(CodeBuilder& builder, std::function<Address(int)> locate, std::function<bool(int)> is_fixed)
    : builder_(builder), locate_(std::move(locate)), is_fixed_(std::move(is_fixed)), first_version_(new_version()) {}

/// The last term changes most often, so it becomes the index. The sum of the others can then leave the inner loop.
Line Memory::memory_line(Opcode opcode, LineId first, Address address, int lanes) {
  Line line{
      opcode, CodeType::none, {first, address.terms[0].word, -1}, address.offset, static_cast<std::uint8_t>(lanes)};
  if (!std::in_range<std::int32_t>(address.offset)) {
    line.operands[1] = builder_.add(Opcode::add, line.operands[1], builder_.add_word(std::exchange(line.immediate, 0)));
  }
  for (const auto& [word, factor] : std::span(address.terms).subspan(1)) {
    if (&word != &address.terms.back().word) {
      line.operands[1] = builder_.add(Opcode::add, line.operands[1], builder_.add_multiple(word, factor));
      continue;
    }
    const bool is_scale = factor == 2 || factor == 4 || factor == 8;
    line.scale = is_scale ? static_cast<std::uint8_t>(factor) : 1;
    line.operands[2] = builder_.add_multiple(word, factor / line.scale);
  }
  return line;
}

LineId Memory::load_word(LineId table, int index) {
  return builder_.add({Opcode::load, CodeType::word, {-1, table, -1}, index * std::int64_t{8}});
}

LineId Memory::load_as_word(const VectorPlace& place, LineId version) {
  if (is_promoted(place.slot)) {
    const LineId value = load(place, version);
    return builder_.add_as(Opcode::convert, CodeType::word,
                           add_operation(builder_, Op::cast, place.dtype, DType::i64, {&value, 1}));
  }
  Line line = memory_line(Opcode::load, is_fixed_(place.slot) ? first_version_ : version, place.address, 1);
  line.type = CodeType::word;
  line.source = code_type(place.dtype);
  return builder_.add(line);
}

LineId Memory::load(const VectorPlace& place, LineId version) {
  if (const auto slot = promoted_.find(place.slot); slot != promoted_.end())
    return slot->second.at(place.address.offset);
  const int lanes = place.lane_bytes == 0 ? 1 : place.lanes;
  if (lanes > 1 && place.padding > 0) {
    return add_padded(builder_, lanes, place.padding,
                      [&](int first, int count) { return load(place.part(first, count), version); });
  }
  if (lanes > 1 && place.lane_bytes != size_of(place.dtype))
    return add_vector(builder_, lanes, [&](int lane) { return load(place.lane(lane), version); });

  const bool is_bool = place.dtype == DType::boolean;
  Line line = memory_line(is_bool ? Opcode::load_bytes : Opcode::load, is_fixed_(place.slot) ? first_version_ : version,
                          place.address, lanes);
  line.type = is_bool ? CodeType::i32 : code_type(place.dtype);
  const LineId loaded = builder_.add(line);
  return is_bool ? builder_.add_comparison(Opcode::less, builder_.add_bits(line.type, lanes, 0), loaded) : loaded;
}

void Memory::store(const VectorPlace& place, LineId value) {
  if (const auto slot = promoted_.find(place.slot); slot != promoted_.end()) {
    slot->second[place.address.offset] = value;
    return;
  }
  if (place.padding > 0) {
    if (place.dtype == DType::boolean) value = mask_for(builder_, value, CodeType::mask32);
    for_each_part(builder_, builder_.with_lanes(value, place.lanes), place.padding,
                  [&](int first, LineId part) { store(place.part(first, builder_[part].lanes), part); });
    return;
  }
  if (place.lanes > 1 && place.lane_bytes != size_of(place.dtype)) {
    for (int lane = 0; lane < place.lanes; ++lane) store(place.lane(lane), add_lane(builder_, value, lane));
    return;
  }
  const bool is_bool = place.dtype == DType::boolean;
  value = builder_.with_lanes(is_bool ? mask_for(builder_, value, CodeType::mask32) : value, place.lanes);
  Line line = memory_line(is_bool ? Opcode::store_bytes : Opcode::store, value, place.address, place.lanes);
  line.source = builder_[value].type;
  builder_.add_effect(line);
}

}  // namespace weft::detail
