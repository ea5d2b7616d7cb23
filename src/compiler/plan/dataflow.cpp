#include "compiler/plan/dataflow.hpp"
#include "ir/shape_rule.hpp"

#include <utility>

namespace weft::detail {

namespace {

class ViewResolver {
 public:
  ViewResolver(const Program& program, const CompileOptions& options, const Target& target)
      : program_(program), options_(options), target_(target) {}

  Dataflow run() {
    flow_.update_count = options_.update_count;
    for (const Instruction& instruction : program_.code) remember(resolve(instruction));
    for (int index = 0; index < std::ssize(program_.outputs); ++index) {
      const bool unchanged = index < options_.update_count && program_.outputs[index] == index;
      if (!unchanged) mark_output(view_of(program_.outputs[index]), index);
    }
    views_.clear();
    flow_.users.resize(flow_.values.size());
    for (int id = 0; id < flow_.size(); ++id) {
      for (int use = 0; use < std::ssize(flow_[id].uses); ++use) {
        flow_.users[flow_[id].uses[use].value].push_back({id, use});
      }
    }
    return std::move(flow_);
  }

 private:
  Use whole(int id) const { return {id, {contiguous_strides(flow_[id].shape)}, flow_[id].shape}; }

  /// Most instructions are a whole value, and need no Use of their own.
  void remember(Use view) {
    const bool is_whole = view.shape == flow_[view.value].shape && view.layout == whole(view.value).layout;
    resolved_.push_back(is_whole ? view.value : -1 - static_cast<int>(views_.size()));
    if (!is_whole) views_.push_back(std::move(view));
  }
  Use view_of(ValueId id) const { return resolved_[id] >= 0 ? whole(resolved_[id]) : views_[-1 - resolved_[id]]; }

  Use add(Value value) {
    flow_.values.push_back(std::move(value));
    return whole(flow_.size() - 1);
  }

  Use copy_of(const Use& view) {
    Value copy{Op::copy, flow_[view.value].dtype, view.shape};
    copy.uses.push_back(view);
    return add(std::move(copy));
  }

  Use from_memory(Use view) {
    if (flow_[view.value].op == Op::fill || flow_[view.value].op == Op::iota) view = copy_of(view);
    view.in_memory = true;
    return view;
  }

  Use whole_in_memory(const Use& view) {
    return from_memory(is_contiguous(view.shape, view.layout.strides) ? view : copy_of(view));
  }

  static Use transposed(Use view) {
    std::swap(view.shape[-2], view.shape[-1]);
    std::swap(view.layout.strides[-2], view.layout.strides[-1]);
    return view;
  }

  /// Whether b^T a^T fills so many more lanes that it pays for a separate, transposing epilogue.
  bool is_better_transposed(const Value& product) const {
    const Use& a = product.uses[0];
    const std::int64_t lanes = target_.vector_bytes / size_of(product.dtype);
    if (lanes == 0 || a.layout.strides[-2] != 1) return false;
    const std::int64_t rows = product.shape[-2];
    const std::int64_t columns = product.shape[-1];
    // A tile of one vector loads an operand for each multiply-add, which takes half as long again.
    const auto cost = [&](std::int64_t across, std::int64_t along) {
      return static_cast<double>(across * ceil_div(along, lanes)) * (along <= lanes ? 1.5 : 1);
    };
    const double saved = (cost(rows, columns) - cost(columns, rows)) * static_cast<double>(a.shape[-1]);
    return saved > 1500 + 4 * static_cast<double>(rows * columns);
  }

  Use resolve(const Instruction& instruction) {
    const auto& [op, spec, operands, attributes] = instruction;
    if (kind_of(op) == OpKind::view) return resolve_view(instruction);
    if (kind_of(op) == OpKind::compound) return resolve_compound(instruction);
    if (op == Op::result) {
      const int id = view_of(operands[0]).value + 1 + static_cast<int>(attributes.as<Ordinal>().number);
      return {id, {contiguous_strides(spec.shape)}, spec.shape};
    }

    Value value{op, spec.dtype, spec.shape, attributes};
    value.uses.reserve(operands.size());
    for (const ValueId operand : operands) value.uses.push_back(view_of(operand));
    if (kind_of(op) == OpKind::elementwise) {
      for (Use& use : value.uses) use.layout = broadcast_layout(use.shape, use.layout, spec.shape);
    } else if (op == Op::gather) {
      Use& source = value.uses[0] = from_memory(value.uses[0]);
      source.index_stride = std::exchange(source.layout.strides[attributes.axis()], 0);
    } else if (op == Op::matmul || op == Op::scatter_add) {
      for (Use& use : value.uses) use = from_memory(use);
    } else if (kind_of(op) == OpKind::window) {
      for (Use& use : value.uses) use = whole_in_memory(use);
    } else if (!value.is_reduction()) {
      for (Use& use : value.uses) use.in_memory = true;
    }

    if (op == Op::matmul && is_better_transposed(value)) {
      value.uses = {transposed(value.uses[1]), transposed(value.uses[0])};
      value.attributes = swapped(attributes.as<Guard>());
      std::swap(value.shape[-2], value.shape[-1]);
      return transposed(add(std::move(value)));
    }

    Use view = add(std::move(value));
    if (op == Op::constant) view.layout = program_.constants[attributes.as<Ordinal>().number].layout;
    if (op == Op::input && !options_.input_strides.empty())
      view.layout = {options_.input_strides[attributes.as<Ordinal>().number]};
    return view;
  }

  Use resolve_compound(const Instruction& instruction) {
    const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes);
    Value value{instruction.op, instruction.spec.dtype, {}, instruction.attributes};
    for (const ValueId operand : instruction.operands) {
      Use use = view_of(operand);
      // A carry is copied from wherever it is.
      const bool is_carry = loop != nullptr && std::ssize(value.uses) < loop->carry_count;
      if (!is_carry && use.shape.elements() > 0) {
        use = loop != nullptr ? from_memory(use) : whole_in_memory(use);
      }
      use.in_memory = true;
      value.uses.push_back(use);
    }
    const Use compound = add(std::move(value));
    for (const Spec& result : instruction.attributes.definition().results) {
      add({Op::result, result.dtype, result.shape});
    }
    return compound;
  }

  Use resolve_view(const Instruction& instruction) {
    const Use operand = view_of(instruction.operands[0]);
    const Shape& shape = instruction.spec.shape;
    if (const auto layout = view_layout(instruction.op, instruction.attributes, operand.shape, operand.layout, shape)) {
      return {operand.value, *layout, shape};
    }
    return {copy_of(operand).value, {contiguous_strides(shape)}, shape};
  }

  void mark_output(const Use& view, int index) {
    if (view.shape.elements() == 0) return;
    const Value& value = flow_[view.value];
    const bool whole = view.shape.elements() == value.shape.elements() && view.layout.offset == 0 &&
                       is_contiguous(view.shape, view.layout.strides);
    const int id = whole && !value.is_source() && value.output < 0 ? view.value : copy_of(view).value;
    flow_.values[id].output = index;
  }

  const Program& program_;
  const CompileOptions& options_;
  const Target& target_;
  Dataflow flow_;
  std::vector<int> resolved_;  // per instruction: a value, or if negative a place in `views_`
  std::deque<Use> views_;
};

}  // namespace

std::optional<AxisMask> Dataflow::repeated_axes(User user) const {
  const Use& use = (*this)[user];
  if (use.in_memory || use.layout.offset != 0) return std::nullopt;
  const AxisMask units = unit_axes(values[user.value].domain());
  const Shape domain = without_axes(values[user.value].domain(), units);
  const Strides strides = without_axes(use.layout.strides, units);
  AxisMask repeated = 0;
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (strides[axis] == 0) repeated |= axis_bit(axis);
  }
  const Shape read = without_axes(domain, repeated);
  if (read != squeezed(values[use.value].shape) || !is_contiguous(read, without_axes(strides, repeated))) {
    return std::nullopt;
  }
  return repeated;
}

Dataflow resolve_views(const Program& program, const CompileOptions& options, const Target& target) {
  return ViewResolver(program, options, target).run();
}

}  // namespace weft::detail
