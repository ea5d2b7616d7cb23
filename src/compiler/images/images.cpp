#include "compiler/images/images.hpp"

namespace weft::detail::images {

ValueId add_slice(Program& program, ValueId id, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  const Spec& spec = program[id].spec;
  return program.add(
      {Op::slice, {with_size(spec.shape, axis, count), spec.dtype}, {id}, SliceRange{axis, start, step}});
}

ValueId add_transpose(Program& program, ValueId id, const Shape& order) {
  Instruction move{Op::transpose, program[id].spec, {id}, AxisOrder()};
  for (int axis = 0; axis < order.rank(); ++axis) {
    move.attributes.as<AxisOrder>().order[axis] = static_cast<std::uint8_t>(order[axis]);
    move.spec.shape[axis] = program[id].spec.shape[order[axis]];
  }
  return program.add(std::move(move));
}

ValueId add_concat(Program& program, std::vector<ValueId> parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Spec spec = program[parts[0]].spec;
  for (const ValueId part : std::span(parts).subspan(1)) spec.shape[axis] += program[part].spec.shape[axis];
  return program.add({Op::concat, spec, std::move(parts), OneAxis{axis}});
}

ValueId add_stack(Program& program, std::vector<ValueId> parts) {
  for (ValueId& part : parts) part = add_reshape(program, part, splice(program[part].spec.shape, 0, 0, {1}));
  return add_concat(program, std::move(parts), 0);
}

ValueId add_product(Program& program, ValueId a, ValueId b) {
  const Spec& spec = program[a].spec;
  return program.add(
      {Op::matmul, {with_size(spec.shape, -1, program[b].spec.shape[-1]), spec.dtype}, {a, b}, Guard::none});
}

bool Taps::can_view(std::int64_t image_width, const Window2d& window) {
  return (window.width - 1) * window.across.stride < window.down.stride * image_width && window.down.before >= 0 &&
         window.across.before >= 0;
}

Taps::Taps(Program& program, ValueId image, const Window2d& window, double padding)
    : program_(program), shape_(program[image].spec.shape), window_(window), padding_(padding) {
  const DType dtype = program[image].spec.dtype;
  const std::int64_t width = shape_[2], count = shape_[1] * width;
  const std::int64_t before = window.down.before * width + window.across.before;
  const std::int64_t needed =
      (window.down.reach() - 1 + window.height * window.down.stride) * width + window.across.reach() - 1;
  std::vector parts{add_reshape(program, image, {shape_[0], count, shape_[3]})};
  const auto filled = [&](std::int64_t pixels) {
    return program.add({Op::fill, {{shape_[0], pixels, shape_[3]}, dtype}, {}, FillValue{Scalar(padding).to(dtype)}});
  };
  if (before > 0) parts.insert(parts.begin(), filled(before));
  if (needed > before + count) parts.push_back(filled(needed - before - count));
  pixels_ = add_concat(program, parts, 1);
}

Term Taps::unmasked(int row, int column) const {
  const std::int64_t pitch = window_.down.stride * shape_[2];
  const std::int64_t first =
      std::int64_t{row} * window_.down.dilation * shape_[2] + std::int64_t{column} * window_.across.dilation;
  const ValueId rows = add_reshape(program_, add_slice(program_, pixels_, 1, first, window_.height * pitch),
                                   {shape_[0], window_.height, pitch, shape_[3]});
  return {program_, add_slice(program_, rows, 2, 0, window_.width, window_.across.stride)};
}

Term Taps::masked(Term x, int column) const {
  const std::int64_t first = std::int64_t{column} * window_.across.dilation - window_.across.before;
  const std::int64_t last = first + (window_.width - 1) * window_.across.stride;
  if (first >= 0 && last < shape_[2]) return x;
  const Term place = Term(program_, program_.add({Op::iota, {{window_.width, 1}, x.dtype()}})) * window_.across.stride +
                     static_cast<double>(first);
  const auto end = static_cast<double>(shape_[2]);
  return where(first >= 0 ? place < end : last < shape_[2] ? place > -1 : place > -1 && place < end, x, padding_);
}

}  // namespace weft::detail::images
