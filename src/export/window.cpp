// Convolutions and pools, as ir/window.hpp defines them. The innermost loop runs along a row of positions.

#include "export/kernel.hpp"

namespace weft::detail::c99 {

namespace {

// The axes of the whole nest.
enum NestAxis : std::uint8_t { kExample, kGroup, kOutput, kInput, kTap, kPosition = kTap + kMaxWindowRank };

struct Nest {
  explicit Nest(const SlidingWindow& sliding) : x(sliding.x), w(sliding.w), y(sliding.y) {
    const Shape &image = sliding.image, &response = sliding.response;
    const auto& [deep, down, across] = sliding.window;
    domain = {image[0],  image[1],    response[2], image[2],    deep.size,
              down.size, across.size, response[3], response[4], response[5]};
    const Strides of_x = contiguous_strides(image), of_y = contiguous_strides(response);
    x.strides = {of_x[0], of_x[1], 0, of_x[2], 0, 0, 0, 0, 0, 0};
    y.strides = {of_y[0], of_y[1], of_y[2], 0, 0, 0, 0, of_y[3], of_y[4], of_y[5]};
    for (int axis = 0; axis < kMaxWindowRank; ++axis) {
      const std::int64_t stride = of_x[kLeadingAxes + axis];
      x.strides[kTap + axis] = stride * sliding.window[axis].dilation;
      x.strides[kPosition + axis] = stride * sliding.window[axis].stride;
      x.offset -= stride * sliding.window[axis].before * size_of(sliding.dtype);
    }
    w.strides = contiguous_strides(reduced_shape(domain, axis_bit(kExample) | ~all_axes(kPosition)));
    for (const int axis : {0, kPosition + 0, kPosition + 1, kPosition + 2}) w.strides[axis] = 0;
  }

  Shape domain;
  Access x, w, y;
};

/// When the current tap lies on the image. Empty if it always does.
std::string inside(const SlidingWindow& sliding, const Point& point, int axis) {
  const WindowAxis& window = sliding.window[axis];
  const std::int64_t length = sliding.image[kLeadingAxes + axis];
  if (window.before <= 0 &&
      (sliding.response[kLeadingAxes + axis] - 1) * window.stride + window.reach() - window.before <= length)
    return "";
  const auto term = [&](int first, int factor) {
    return point[first + axis].empty() ? "0"
           : factor == 1               ? point[first + axis]
                                       : fmt::format("{} * {}", point[first + axis], factor);
  };
  return fmt::format("(u32)({} + {} - {}) < {}U", term(kPosition, window.stride), term(kTap, window.dilation),
                     window.before, length);
}

}  // namespace

void KernelWriter::write(const SlidingWindow& sliding) {
  const DType dtype = sliding.dtype;
  const Op op = sliding.op;
  const Nest nest(sliding);
  const Shape& written = sliding.written() == &sliding.x ? sliding.image : sliding.response;
  const std::int64_t count =
      op == Op::conv_weight ? extent(nest.domain, all_axes(kPosition) & ~1U) : written.elements();
  const FillValue start{reduction_identity(op == Op::max_pool ? Op::max : Op::sum, dtype)};
  write(Region{{count},
               0,
               {{.op = Op::fill, .dtype = dtype, .attributes = start}},
               {{0, {sliding.written()->slot, sliding.written()->offset, {1}}}}});
  if (op == Op::pool_pick || op == Op::pool_spread) return write_choice(sliding);

  Point point(kMaxRank);
  std::size_t opened = open_loops(point, nest.domain, all_axes(kPosition));
  for (int axis = 0; axis < kMaxWindowRank; ++axis) {
    opened += open_loops(point, nest.domain, axis_bit(kPosition + axis));
    const std::string condition = inside(sliding, point, axis);
    if (!condition.empty()) line("if ({}) {{", condition);
    opened += condition.empty() ? 0 : 1;
  }
  const std::string x = element(nest.x, dtype, point), y = element(nest.y, dtype, point);
  const std::string w = op == Op::max_pool ? "" : element(nest.w, dtype, point);
  if (op == Op::max_pool) line("{} = {};", y, combined(Op::max, dtype, y, x));
  if (op == Op::conv) line("{} = {};", y, multiply_add(dtype, w, x, y));
  if (op == Op::conv_input) line("{} = {};", x, multiply_add(dtype, w, y, x));
  if (op == Op::conv_weight) line("if ({} != 0) {} = {};", y, w, multiply_add(dtype, y, x, w));
  close(opened);
}

void KernelWriter::write_choice(const SlidingWindow& sliding) {
  const DType dtype = sliding.dtype;
  const Nest nest(sliding);
  const AxisMask taps = all_axes(kPosition) & ~all_axes(kTap);
  Access keys = nest.x;
  std::tie(keys.slot, keys.offset) = std::pair{sliding.w.slot, nest.x.offset - sliding.x.offset + sliding.w.offset};
  Point point(kMaxRank);
  const std::size_t outer = open_loops(point, nest.domain, ~taps);
  const char* const constness = sliding.op == Op::pool_pick ? "const " : "";
  line("{0}{1}* chosen = 0;\n{1} best = 0;", constness, type_name(dtype));
  std::size_t inner = open_loops(point, nest.domain, taps);
  for (int axis = 0; axis < kMaxWindowRank; ++axis) {
    const std::string condition = inside(sliding, point, axis);
    if (!condition.empty()) line("if ({}) {{", condition);
    inner += condition.empty() ? 0 : 1;
  }
  line("const {} key = {};", type_name(dtype), element(keys, dtype, point));
  line("if (!chosen || {}) {{", is_floating(dtype) ? "(best == best && !(key <= best))" : "key > best");
  line("best = key;\nchosen = &{};", element(nest.x, dtype, point));
  close(inner + 1);
  const std::string y = element(nest.y, dtype, point);
  line("if (chosen) {};",
       sliding.op == Op::pool_pick ? y + " = *chosen" : "*chosen = " + combined(Op::sum, dtype, "*chosen", y));
  close(outer);
}

}  // namespace weft::detail::c99
