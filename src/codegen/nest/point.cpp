#include "codegen/nest/point.hpp"

namespace weft::detail {

VectorPlace place_of(const Memory& memory, const Access& access, DType dtype, const Point& point) {
  VectorPlace place{access.slot, memory.locate(access.slot), dtype, point.lanes, 0, point.padding};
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

LineId add_position(CodeBuilder& builder, const Access& iota, const Point& point, int lane) {
  const Strides& strides = iota.strides;
  std::int64_t offset = iota.offset + (strides.empty() ? 0 : lane * strides[-1]);
  for (int axis = 0; axis < strides.rank(); ++axis) offset += strides[axis] * point.first[axis].offset;
  LineId word = builder.add_word(offset);
  for (int axis = 0; axis < strides.rank(); ++axis) {
    const LineId counter = point.first[axis].counter;
    if (counter >= 0 && strides[axis] != 0)
      word = builder.add(Opcode::add, word, builder.add_multiple(counter, strides[axis]));
  }
  return word;
}

}  // namespace weft::detail
