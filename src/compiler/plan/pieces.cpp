#include "compiler/plan/pieces.hpp"

#include <algorithm>

namespace weft::detail {

Pieces shifted(const Pieces& pieces, int axis, std::int64_t by, std::int64_t size) {
  Pieces result;
  for (Piece piece : pieces) {
    piece.begin[axis] = std::max<std::int64_t>(piece.begin[axis] + by, 0);
    piece.end[axis] = std::min(piece.end[axis] + by, size);
    piece.use.layout.offset -= by * piece.use.layout.strides[axis];
    if (piece.begin[axis] < piece.end[axis]) result.push_back(std::move(piece));
  }
  return result;
}

Value value_of(const Pieces& pieces, const Spec& spec) {
  Value value{.op = Op::concat, .dtype = spec.dtype, .shape = spec.shape, .form = Form::pieces};
  std::vector<Box> boxes;
  for (const auto& [use, begin, end] : pieces) {
    value.uses.push_back({use.value, use.layout, spec.shape, true});
    Box& box = boxes.emplace_back();
    for (int axis = 0, counted = 0; axis < spec.shape.rank(); counted += spec.shape[axis++] > 1 ? 1 : 0) {
      if (end[axis] - begin[axis] < spec.shape[axis]) box.push_back({counted, begin[axis], end[axis]});
    }
  }
  value.boxes = std::make_unique<std::vector<Box>>(std::move(boxes));
  return value;
}

}  // namespace weft::detail
