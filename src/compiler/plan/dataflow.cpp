#include "compiler/plan/dataflow.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "codegen/nest/operations.hpp"
#include "compiler/passes/simplify.hpp"
#include "compiler/plan/pieces.hpp"
#include "ir/shape_rule.hpp"

namespace weft::detail {

namespace {

class ViewResolver {
 public:
  ViewResolver(const Program& program, const CompileOptions& options, const Target& target)
      : program_(program), options_(options), target_(target), generates_(target.generated_vector_bytes > 0) {}

  Dataflow run() {
    flow_.update_count = options_.update_count;
    flow_.fuses_checks = generates_ && (options_.update_count == 0 || options_.updates_copies);
    resolved_.resize(program_.code.size(), kInPieces);
    use_counts_ = count_live_uses(program_, program_.outputs);
    for (ValueId id = 0; id < program_.size(); ++id) {
      Pieces pieces = find_pieces(program_[id]);
      if (pieces.size() > 1) {
        pieces_[id] = std::move(pieces);
      } else {
        remember(id, pieces.empty() ? resolve(program_[id])
                                    : Use{pieces[0].use.value, pieces[0].use.layout, program_[id].spec.shape});
      }
    }
    for (int index = 0; index < std::ssize(program_.outputs); ++index) {
      const bool unchanged = index < options_.update_count && program_.outputs[index] == index;
      if (!unchanged) mark_output(view_of(program_.outputs[index]), index);
    }
    views_.clear();
    if (generates_) drop_unused();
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
  void remember(ValueId id, Use view) {
    const bool is_whole = view.shape == flow_[view.value].shape && view.layout == whole(view.value).layout;
    resolved_[id] = is_whole ? view.value : -1 - static_cast<int>(views_.size());
    if (!is_whole) views_.push_back(std::move(view));
  }

  Use view_of(ValueId id) {
    if (resolved_[id] == kInPieces) remember(id, add(value_of(pieces_[id], program_[id].spec)));
    return resolved_[id] >= 0 ? whole(resolved_[id]) : views_[-1 - resolved_[id]];
  }

  /// For a user that reads point for point. Each gets its own copy of a value that costs less to make than to store.
  Use own_view_of(ValueId id) {
    if (const auto pieces = pieces_.find(id); pieces != pieces_.end())
      return add(value_of(pieces->second, program_[id].spec));
    if (!is_cheap_expansion(program_[id]) || expansions_used_.insert(id).second) return view_of(id);
    return resolve(program_[id]);
  }

  /// Whether it is a sum or a product of two much smaller values, such as the differences between all pairs of points.
  bool is_cheap_expansion(const Instruction& instruction) const {
    const auto& [op, spec, operands, attributes] = instruction;
    const auto is_small = [&](ValueId operand) {
      return 4 * program_[operand].spec.shape.elements() <= instruction.spec.shape.elements();
    };
    return generates_ && (op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::times_slope) &&
           spec.shape.elements() >= 1024 && std::ranges::all_of(operands, is_small);
  }

  Pieces pieces_of(ValueId id) {
    const auto found = pieces_.find(id);
    return found != pieces_.end() ? found->second : Pieces{one_piece(view_of(id))};
  }

  /// Empty unless the instruction is best read piece by piece.
  Pieces find_pieces(const Instruction& instruction) {
    constexpr std::size_t kMostPieces = 16;
    const auto& [op, spec, operands, attributes] = instruction;
    if (!generates_ || !target_.reads_pieces || (op != Op::slice && op != Op::pad && op != Op::concat) ||
        !can_generate(op, spec.dtype, spec.dtype))
      return {};
    const int axis = attributes.axis();
    const std::int64_t size = spec.shape[axis];
    if (op != Op::concat && attributes.as<SliceRange>().step != 1) return {};
    if (op == Op::slice)
      return pieces_.contains(operands[0])
                 ? shifted(pieces_[operands[0]], axis, -attributes.as<SliceRange>().start, size)
                 : Pieces();
    // A part that is computed for the concat does better to be stored straight into it.
    const auto is_in_memory = [&](ValueId part) {
      const Op own = program_[part].op;
      return own == Op::slice || own == Op::broadcast || kind_of(own) == OpKind::source || pieces_.contains(part) ||
             use_counts_[part] > 1;
    };
    if (op == Op::concat && (operands.size() > 4 || !std::ranges::all_of(operands, is_in_memory))) return {};

    Pieces all;
    std::int64_t start = op == Op::pad ? attributes.as<SliceRange>().start : 0;
    const std::int64_t first = start;
    for (const ValueId part : operands) {
      std::ranges::move(shifted(pieces_of(part), axis, start, size), std::back_inserter(all));
      start += program_[part].spec.shape[axis];
    }
    if (op == Op::pad) {
      const Pieces zeros{one_piece(add_zeros(spec))};
      std::ranges::move(shifted(zeros, axis, first - size, size), std::back_inserter(all));
      std::ranges::move(shifted(zeros, axis, start, size), std::back_inserter(all));
    }
    return all.size() <= kMostPieces ? all : Pieces();
  }

  Use add(Value value) {
    flow_.values.push_back(std::move(value));
    return whole(flow_.size() - 1);
  }

  Use add_zeros(const Spec& spec) {
    return add({Op::fill, spec.dtype, spec.shape, FillValue{Scalar(0).to(spec.dtype)}});
  }

  /// A slice may have cut off the only piece that read a value. That value becomes a fill, which needs no kernel.
  void drop_unused() {
    std::vector<bool> is_used(flow_.values.size());
    for (int id = flow_.size() - 1; id >= 0; --id) {
      Value& value = flow_.values[id];
      const bool stays =
          is_used[id] || value.output >= 0 || value.is_source() || value.is_compound() || value.op == Op::result;
      if (!stays) value = {Op::fill, value.dtype, value.shape, FillValue{Scalar(0).to(value.dtype)}};
      for (const Use& use : value.uses) is_used[use.value] = true;
    }
  }

  Use copy_of(const Use& view) {
    Value copy{Op::copy, flow_[view.value].dtype, view.shape};
    copy.uses.push_back(view);
    copy.can_be_generated = can_generate(Op::copy, copy.dtype, copy.dtype);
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

  void choose_form(Value& value) const {
    if (value.op == Op::scatter_add || value.op == Op::put) value.form = Form::scatter;
    if (!value.is_reduction()) return;
    const Shape& domain = value.domain();
    const AxisMask axes = value.attributes.as<ReducedAxes>().axes;
    const bool is_of_rows = squeezed(without_axes(domain, ~axes)) == Shape{squeezed(domain).back()} &&
                            squeezed(domain).back() <= target_.max_fused_row &&
                            (axes & ~unit_axes(domain)) > (all_axes(domain.rank()) & ~axes & ~unit_axes(domain));
    // A sum of what the interpreter converts stays in the interpreter's kernel.
    value.can_be_generated = flow_[value.uses[0].value].can_be_generated;
    if (!is_of_rows && value.can_be_generated) value.form = Form::total;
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
    for (const ValueId operand : operands) {
      const bool is_own =
          value.is_reduction() || (kind_of(op) == OpKind::elementwise && program_[operand].spec.shape == spec.shape);
      value.uses.push_back(is_own ? own_view_of(operand) : view_of(operand));
      value.can_be_generated &=
          can_generate(op, program_[operand].spec.dtype, spec.dtype) || operand != operands.back();
    }
    if (generates_ && value.can_be_generated) choose_form(value);
    if (kind_of(op) == OpKind::elementwise) {
      for (Use& use : value.uses) use.layout = broadcast_layout(use.shape, use.layout, spec.shape);
    } else if (op == Op::gather) {
      Use& source = value.uses[0] = from_memory(value.uses[0]);
      source.index_stride = std::exchange(source.layout.strides[attributes.axis()], 0);
    } else if (value.form == Form::scatter) {
      if (operands.size() == 2) value.uses.push_back(add_zeros(spec));
      value.uses[2].in_memory = true;
    } else if (op == Op::matmul || op == Op::scatter_add || op == Op::put) {
      for (Use& use : value.uses) use = from_memory(use);
    } else if (kind_of(op) == OpKind::window) {
      for (Use& use : value.uses) use = whole_in_memory(use);
    } else if (!value.is_reduction()) {
      for (Use& use : value.uses) {
        // Generated code stores each part where it belongs, even one that others need too.
        if (generates_ && op == Op::concat && value.can_be_generated && flow_[use.value].op != Op::matmul)
          use = copy_of(use);
        use.in_memory = true;
      }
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
  bool generates_;
  Dataflow flow_;
  std::vector<int> resolved_;  // per instruction: a value, or if negative a place in `views_`
  std::deque<Use> views_;
  std::vector<int> use_counts_;
  static constexpr int kInPieces = std::numeric_limits<int>::min();
  std::map<ValueId, Pieces> pieces_;
  std::set<ValueId> expansions_used_;
};

}  // namespace

std::optional<AxisMask> Dataflow::repeated_axes(User user) const {
  const Use& use = (*this)[user];
  const Form form = values[use.value].form;
  if (use.in_memory || use.layout.offset != 0 || form == Form::total || form == Form::scatter) return std::nullopt;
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
