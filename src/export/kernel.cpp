#include "export/kernel.hpp"

#include <utility>

#include "core/fail.hpp"

namespace weft::detail::c99 {

namespace {

/// Such as "p0 * 8 - p1 + 3".
std::string position_in(std::int64_t first, const Strides& strides, const Point& point, const std::string& index = "",
                        std::int64_t index_stride = 0) {
  std::string text;
  const auto add = [&](const std::string& variable, std::int64_t factor) {
    if (factor == 0) return;
    text += factor < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    const std::string size = std::to_string(std::abs(factor));
    text += variable.empty() ? size : size == "1" ? variable : fmt::format("{} * {}", variable, size);
  };
  for (int axis = 0; axis < strides.rank(); ++axis) add(point[axis], point[axis].empty() ? 0 : strides[axis]);
  if (!index.empty()) add("(i32)" + index, index_stride);
  add("", first);
  return text.empty() ? "0" : text;
}

/// Compilers warn about any other. A check is made even if its result is not needed.
std::vector<bool> needed_steps(const Region& region) {
  std::vector<bool> is_needed(region.steps.size());
  for (const Store& store : region.stores) {
    is_needed[store.step] = true;
    if (store.index >= 0) is_needed[store.index] = true;
  }
  for (std::size_t number = region.steps.size(); number-- > 0;) {
    const Step& step = region.steps[number];
    if (step.op == Op::require) is_needed[step.operands[0]] = true;
    for (const int operand : step.operands) is_needed[operand] = is_needed[operand] || is_needed[number];
  }
  return is_needed;
}

}  // namespace

KernelWriter::KernelWriter(const Kernel& kernel) {
  for_each_access(kernel, [&](const Access& access, bool is_write) {
    if (is_write) written_slots_.push_back(access.slot);
  });
  std::visit(Overloaded{[](const PlanLoop&) {}, [](const HostCall&) {}, [&](const auto& work) { write(work); }},
             kernel);
}

std::string KernelWriter::block() const {
  return laid_out(fmt::format("{{{}{}}}", str(), can_fail_ ? "return 0;" : ""));
}

std::string KernelWriter::element(const Access& access, DType dtype, const Point& point, const std::string& index) {
  auto known = std::ranges::find(parameters_, access.slot, &Parameter::slot);
  if (known == parameters_.end()) {
    const bool is_written = std::ranges::count(written_slots_, access.slot) > 0;
    const auto number = std::ranges::count(parameters_, is_written, &Parameter::is_written);
    known = parameters_.insert(
        known, {access.slot, dtype, is_written, fmt::format("{}{}", is_written ? "out" : "in", number)});
  }
  // Every index into an axis that is repeated gives the same element, and compilers warn about an unused variable.
  if (!index.empty() && access.index_stride == 0) line("(void){};", index);
  return fmt::format("{}[{}]", known->name,
                     position_in(access.offset / size_of(dtype), access.strides, point, index, access.index_stride));
}

std::size_t KernelWriter::open_loop(std::string& position, const std::string& name, std::int64_t size) {
  position = size == 1 ? "" : name;
  if (size != 1) line("for (i32 {0} = 0; {0} < {1}; ++{0}) {{", name, size);
  return size == 1 ? 0 : 1;
}

std::size_t KernelWriter::open_loops(Point& point, const Shape& domain, AxisMask axes) {
  std::size_t opened = 0;
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (has_axis(axes, axis)) opened += open_loop(point[axis], fmt::format("p{}", axis), domain[axis]);
  }
  return opened;
}

/// Compilers warn about a comparison that an integer's literal decides, so only floats are written in place.
std::string KernelWriter::value_of(const Region& region, int step) const {
  const Step& own = region.steps[step];
  return own.op == Op::fill && is_floating(own.dtype) ? c::literal(own.attributes.as<FillValue>().value)
                                                      : fmt::format("v{}", step);
}

void KernelWriter::write_point(const Region& region, const Point& point, const std::string& product) {
  const std::vector<bool> is_needed = needed_steps(region);
  for (int number = 0; number < std::ssize(region.steps); ++number) {
    const auto& [op, dtype, reduced, operands, access, attributes] = region.steps[number];
    if (op == Op::require) line("if (!v{}) return {};", operands[0], attributes.as<Ordinal>().number + 1);
    can_fail_ = can_fail_ || op == Op::require;
    if (!is_needed[number] || kind_of(op) == OpKind::reduction || (op == Op::fill && is_floating(dtype))) continue;
    std::vector<std::string> in;
    for (const int operand : operands) in.push_back(value_of(region, operand));
    std::string value;
    if (op == Op::input || op == Op::gather) {
      value = element(access, dtype, point, in.empty() ? "" : in[0]);
    } else if (op == Op::fill) {
      value = c::literal(attributes.as<FillValue>().value);
    } else if (op == Op::iota) {
      value = fmt::format("({})({})", type_name(dtype), position_in(access.offset, access.strides, point));
    } else if (op == Op::require) {
      value = in[1];
    } else {
      value = op == Op::matmul ? product : operation(op, region.steps[operands.back()].dtype, dtype, in);
    }
    line("const {} v{} = {};", type_name(dtype), number, value);
  }
  for (const auto& [step, access, index, adds] : region.stores) {
    const DType dtype = region.steps[step].dtype;
    if (kind_of(region.steps[step].op) == OpKind::reduction) continue;
    const std::string place = element(access, dtype, point, index < 0 ? "" : value_of(region, index));
    line("{} = {};", place, adds ? combined(Op::sum, dtype, place, value_of(region, step)) : value_of(region, step));
  }
}

void KernelWriter::write(const Scatter& scatter) {
  Access result = scatter.result;
  result.index_stride = std::exchange(result.strides[scatter.axis], 0);
  const Region region{scatter.domain,
                      0,
                      {{.op = Op::input, .dtype = scatter.dtype, .access = scatter.updates},
                       {.op = Op::input, .dtype = DType::i64, .access = scatter.indices}},
                      {{0, result, 1, scatter.adds}}};
  write(region);
}

}  // namespace weft::detail::c99
