#include "codegen/plan_printer.hpp"

#include <fmt/format.h>

#include "core/fail.hpp"

namespace weft::detail {

namespace {

class PlanPrinter {
 public:
  PlanPrinter(const Plan& plan, std::string indent, std::string& text)
      : plan_(plan), indent_(std::move(indent)), text_(text) {
    for (const Kernel& kernel : plan.kernels) std::visit([&](const auto& work) { print(work); }, kernel);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += indent_ + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  /// The slot, and the bytes from its start.
  std::string place(const Access& access) const {
    const int slot = access.slot;
    if (slot < 0) return "none";
    std::string name = slot == plan_.arena_slot() ? "arena" : fmt::format("own{}", slot - plan_.arena_slot() - 1);
    if (slot < plan_.arena_slot()) name = fmt::format("constant{}", slot - plan_.first_constant_slot());
    if (slot < plan_.first_constant_slot()) name = fmt::format("output{}", slot - plan_.input_count);
    if (slot < plan_.input_count) name = fmt::format("input{}", slot);
    return access.offset == 0 ? name : fmt::format("({} + {} bytes)", name, access.offset);
  }

  static std::string position(const Access& access, int index = -1) {
    std::vector<std::string> terms;
    const auto add = [&](std::int64_t stride, char letter, int number) {
      if (stride == 1) terms.push_back(fmt::format("{}{}", letter, number));
      if (stride != 0 && stride != 1) terms.push_back(fmt::format("{} {}{}", stride, letter, number));
    };
    for (int axis = 0; axis < access.strides.rank(); ++axis) add(access.strides[axis], 'i', axis);
    add(access.index_stride, 'v', index);
    return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
  }

  std::string element(const Access& access, int index = -1) const {
    return fmt::format("{}[{}]", place(access), position(access, index));
  }

  std::string value(const Step& step) const {
    if (step.op == Op::input) return element(step.access);
    if (step.op == Op::gather) return element(step.access, step.operands[0]);
    if (step.op == Op::fill) return format_number(step.attributes.as<FillValue>().value);
    if (step.op == Op::iota) return fmt::format("{} + {}", step.access.offset, position(step.access));
    std::string text(name_of(step.op));
    for (const int operand : step.operands) text += fmt::format(" v{}", operand);
    return text;
  }

  void print_steps(const Region& region) {
    for (std::size_t index = 0; index < region.steps.size(); ++index) {
      const Step& step = region.steps[index];
      line("  v{}: {} = {}{}", index, step.dtype, value(step), step.reduced ? ", per row" : "");
    }
    for (const Store& store : region.stores)
      line("  {} {}= v{}", element(store.access, store.index), store.adds ? "+" : "", store.step);
  }

  void print(const Region& region) {
    line("region {}{}", region.domain,
         region.axes == 0 ? "" : fmt::format(" to {}", reduced_shape(region.domain, region.axes)));
    print_steps(region);
  }

  void print(const Product& product) {
    line("product {} depth {} of {} and {}", product.epilogue.domain, product.depth, element(product.a),
         element(product.b));
    print_steps(product.epilogue);
  }

  void print(const Scatter& scatter) {
    line("{} {} on axis {} of {} at {} into {}", scatter.adds ? "scatter_add" : "put", scatter.domain, scatter.axis,
         element(scatter.updates), element(scatter.indices), place(scatter.result));
  }

  void print(const SlidingWindow& sliding) {
    line("{} with x {} at {}, w at {}, y {} at {}", name_of(sliding.op), sliding.image, place(sliding.x),
         place(sliding.w), sliding.response, place(sliding.y));
    print_steps(sliding.epilogue);
  }

  void print(const PlanLoop& loop) {
    std::vector<std::string> arguments;
    for (const PlanLoop::Argument& argument : loop.arguments) {
      arguments.push_back(place(argument.access) + (argument.step == 0 ? "" : fmt::format(" step {}", argument.step)));
    }
    line("{}loop of {}{} steps on {}", loop.is_parallel ? "parallel " : "",
         loop.limit == Limit::length ? "" : "at most ", loop.length, fmt::join(arguments, ", "));
    const PlanPrinter body(*loop.body, indent_ + "  ", text_);
  }

  void print(const HostCall& call) { line("host op with {} operands", call.operands.size()); }

  const Plan& plan_;
  std::string indent_;
  std::string& text_;
};

}  // namespace

std::string to_text(const Plan& plan) {
  std::string text;
  const PlanPrinter printer(plan, "", text);
  return text;
}

}  // namespace weft::detail
