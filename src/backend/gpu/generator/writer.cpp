#include "backend/gpu/generator/writer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace weft::detail::gpu {

std::string Writer::wide_number(std::int64_t value) {
  if (options_.literal_sizes) return fmt::format("({}L)", value);
  routine_.numbers.push_back(value);
  return fmt::format("n{}", routine_.numbers.size() - 1);
}

std::string Writer::number(std::int64_t value) {
  reach(std::abs(value));
  return fmt::format("(index){}", wide_number(value));
}

std::string Writer::buffer(Location location, DType dtype) {
  if (options_.pointer_to) return options_.pointer_to(location, dtype);
  std::vector<Location>& buffers = routine_.buffers;
  const auto position = std::ranges::find(buffers, location) - buffers.begin();
  if (position == std::ssize(buffers)) buffers.push_back(location);
  return fmt::format("AT({}, b{})", type_name(dtype), position);
}

std::string Writer::offset(const Shape& domain, const Strides& strides) {
  std::string text = "0";
  std::int64_t furthest = 0;
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (strides[axis] == 0) continue;
    furthest += std::abs(strides[axis]) * (domain[axis] - 1);
    text += strides[axis] == 1 ? fmt::format(" + p{}", axis) : fmt::format(" + p{} * {}", axis, number(strides[axis]));
  }
  reach(furthest);
  return text;
}

std::string Writer::element(const Shape& domain, const Access& access, DType dtype) {
  const std::string pointer = buffer({access.slot, access.offset}, dtype);
  return fmt::format("{}[{}]", pointer, offset(domain, access.strides));
}

void Writer::unravel(const std::string& flat, const Shape& domain, AxisMask axes) {
  axes &= all_axes(domain.rank());
  std::string rest = flat;
  for (int axis = domain.rank() - 1; axis >= 0; --axis) {
    if (!has_axis(axes, axis)) continue;
    if (axis == std::countr_zero(axes)) return line("const index p{} = {};", axis, rest);
    line("const index q{0} = (uindex)({1}) / (uindex){2}, p{0} = {1} - q{0} * {2};", axis, rest, number(domain[axis]));
    rest = fmt::format("q{}", axis);
  }
}

void Writer::step(const Region& region, int index, std::string_view only_if) {
  const Step& step = region.steps[index];
  std::vector<std::string> in;
  std::ranges::transform(step.operands, std::back_inserter(in), value_name);
  std::string value;
  if (step.op == Op::input) {
    value = element(region.domain, step.access, step.dtype);
  } else if (step.op == Op::fill) {
    value = literal(step.attributes.as<FillValue>().value);
  } else if (step.op == Op::iota) {
    const std::string first = wide_number(step.access.offset);
    value = fmt::format("({})({} + ({}))", type_name(step.dtype), first, offset(region.domain, step.access.strides));
  } else if (step.op == Op::gather) {
    const std::string row = element(region.domain, step.access, step.dtype);
    value = fmt::format("(&{})[{} * {}]", row, in[0], wide_number(step.access.index_stride));
  } else if (step.op == Op::require) {
    const std::string flag = buffer({options_.flag_slot, 0}, DType::i32);
    if (!only_if.empty()) line("if ({})", only_if);
    line("if (!{0} && CLAIM({1})) {{ {2}[0] = {3}; {2}[1] = {4}; }}", in[0], flag,
         buffer({options_.report_slot, 0}, DType::i64), step.attributes.as<Ordinal>().number + 1, in[1]);
    value = fmt::format("{} ? {} : 0", in[0], in[1]);
  } else {
    value = expression(step.op, region.steps[step.operands.back()].dtype, step.dtype, in);
  }
  if (!only_if.empty() && (step.op == Op::input || step.op == Op::gather)) {
    value = fmt::format("{} ? {} : {}", only_if, value, literal(Scalar(0).to(step.dtype)));
  }
  line("const {} v{} = {};", type_name(step.dtype), index, value);
}

void Writer::repair(const Product& product, std::string_view begin, std::string_view end) {
  if (product.guard == Guard::none) return;
  line("if (total - total != 0) {{\ntotal = 0;\nfor (index again = {}; again < {}; ++again) {{", begin, end);
  for (const bool is_a : {true, false}) {
    Access access = is_a ? product.a : product.b;
    const std::int64_t stride = std::exchange(access.strides[is_a ? -1 : -2], 0);
    reach(std::abs(stride) * product.depth * 2);
    const std::string first = element(product.epilogue.domain, access, product.operand_dtype);
    std::string value = fmt::format("(&{})[again * {}]", first, number(stride));
    if (is_half(product.operand_dtype)) value = expression(Op::cast, product.operand_dtype, product.dtype, {&value, 1});
    line("const {} {} = {};", type_name(product.dtype), is_a ? "left" : "right", value);
    if (guards(product.guard, is_a ? 0 : 1)) line("if ({} == 0) continue;", is_a ? "left" : "right");
  }
  line("total = {};\n}}\n}}", multiply_add(product.dtype, "left", "right", "total"));
}

void Writer::epilogue(const Product& product, std::string_view total) {
  const Region& region = product.epilogue;
  for (int index = 0; index < std::ssize(region.steps); ++index) {
    region.steps[index].op == Op::matmul ? line("const {} v{} = {};", type_name(product.dtype), index, total)
                                         : step(region, index);
  }
  for (const Store& each : region.stores) store(region, each);
}

std::string Writer::guard(int slot) {
  if (slot >= options_.guarded_slots) return "";
  head_ = fmt::format("const bool checks_held = {}[0] == 0;\n", buffer({options_.flag_slot, 0}, DType::i32));
  return "if (checks_held) ";
}

void Writer::store(const Region& region, const Store& store) {
  const std::string condition = guard(store.access.slot);
  line("{}{} = v{};", condition, element(region.domain, store.access, region.steps[store.step].dtype), store.step);
}

Routine Writer::finish(std::int64_t blocks, std::int64_t shared_bytes) && {
  reach(blocks * kThreads);
  // The margin covers positions in a last tile, which run past the end before they are tested.
  const int bits = largest_index_ < (std::int64_t{1} << 30) ? 32 : 64;
  std::string parameters;
  for (std::size_t index = 0; index < routine_.buffers.size(); ++index)
    parameters += fmt::format(", BUFFER(b{})", index);
  for (std::size_t index = 0; index < routine_.numbers.size(); ++index) parameters += fmt::format(", i64 n{}", index);
  routine_.text = fmt::format("typedef i{0} index;\ntypedef u{0} uindex;\nconst index block = block_number;\n{1}{2}",
                              bits, head_, body_);
  if (!options_.pointer_to) {
    routine_.text = fmt::format("(u32 block_number, SHARED u8* shared{}) {{\nconst u32 thread = THREAD;\n{}}}\n",
                                parameters, routine_.text);
  }
  routine_.blocks = blocks;
  routine_.shared_bytes = shared_bytes;
  return std::move(routine_);
}

}  // namespace weft::detail::gpu
