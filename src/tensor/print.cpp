#include <algorithm>
#include <ostream>

#include "backend/eager.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "tensor/node.hpp"

namespace weft {

namespace {

/// Prints in two passes over the same elements: the first finds the column width.
class Printer {
 public:
  Printer(const detail::Array& values, std::string_view style)
      : values_(values), style_(style), abridged_(values.spec.shape.elements() > 200) {}

  std::string run() {
    print(0, 0);
    text_.clear();
    print(0, 0);
    return std::move(text_);
  }

 private:
  static constexpr std::int64_t kEdge = 3;  // positions shown at each end of an abridged axis

  void print_element(std::int64_t offset) {
    const DType dtype = values_.spec.dtype;
    const std::string element =
        detail::format_number(Scalar::from_bytes(dtype, values_.data() + offset * size_of(dtype)), style_);
    width_ = std::max(width_, element.size());
    text_ += fmt::format("{:>{}}", element, width_);
  }

  void print(int axis, std::int64_t offset) {
    const Shape& shape = values_.spec.shape;
    if (axis == shape.rank()) return print_element(offset);
    const int inner_axes = shape.rank() - 1 - axis;
    const std::string separator =
        fmt::format(",{:\n<{}}{:{}}", "", std::min(inner_axes, 2), "", inner_axes == 0 ? 1 : axis + 1);
    text_ += '[';
    for (std::int64_t index = 0; index < shape[axis]; ++index) {
      if (index > 0) text_ += separator;
      if (abridged_ && index == kEdge && shape[axis] > 2 * kEdge) {
        text_ += "..." + separator;
        index = shape[axis] - kEdge;
      }
      print(axis + 1, offset + index * values_.layout.strides[axis]);
    }
    text_ += ']';
  }

  const detail::Array& values_;
  std::string_view style_;
  bool abridged_;
  std::size_t width_ = 0;
  std::string text_;
};

std::string text_in_style(const Tensor& x, std::string_view style) {
  if (!x.defined()) return "undefined";
  const detail::Node& node = detail::node_of(x);
  if (!node.has_data()) return fmt::format("placeholder {}", x.spec());
  const std::string values = x.size() == 0 ? "[]" : Printer(detail::transfer(node.value, Device::cpu()), style).run();
  return fmt::format("{} {}", values, x.spec());
}

}  // namespace

std::string to_string(const Tensor& x) { return text_in_style(x, "{:.6g}"); }

std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  const auto notation = out.flags() & std::ios::floatfield;
  const char letter = notation == std::ios::fixed ? 'f' : (notation == std::ios::scientific ? 'e' : 'g');
  return out << text_in_style(x, fmt::format("{{:.{}{}}}", std::max<std::streamsize>(out.precision(), 0), letter));
}

}  // namespace weft
