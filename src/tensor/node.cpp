#include "tensor/node.hpp"

#include <algorithm>

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "ir/shape_rule.hpp"
#include "tensor/placement.hpp"
#include "tensor/promotion.hpp"
#include "tensor/recorded_view.hpp"
#include "tensor/watch.hpp"

namespace weft::detail {

namespace {

/// Room for one T per operand, which allocates only for a long list.
template <class T>
struct PerOperand {
  explicit PerOperand(std::size_t count)
      : many(count > few.size() ? count : 0), all(many.empty() ? few.data() : many.data(), count) {}

  std::array<T, 3> few{};
  std::vector<T> many;
  std::span<T> all;
};

}  // namespace

const Node& usable_node(std::string_view caller, const Tensor& x) {
  const Node& node = node_of(x);
  if (node.has_data() || !node.scopes.any_closed_trace()) return node;
  fail(
      "{}: this {} is a placeholder that escaped from a function traced by jit, vmap or a loop. Return it from that "
      "function.",
      caller, node.value.spec);
}

Tensor record(std::shared_ptr<Node> node, Op op, std::span<const Tensor> inputs, const Attributes& attributes) {
  for (const Tensor& input : inputs) {
    const Node& source = node_of(input);
    node->scopes.add_open(source.scopes);
    if (!source.cuts.empty() && op != Op::stop_gradient && op != Op::iota && is_inexact(node->value.spec.dtype))
      node->cuts.add(source.cuts);
  }
  if (!node->scopes.empty()) {
    node->op = op;
    node->attributes = attributes;
    node->inputs.assign(inputs.begin(), inputs.end());
    node->serial = next_serial();
  }
  return TensorAccess::make(std::move(node));
}

Node::~Node() {
  if (inputs.empty()) return;
  // Destroying the inputs recursively would overflow the stack on a long chain. So the outermost destructor on this
  // thread releases them in a loop, and each destructor that this triggers only appends its own inputs to that loop.
  thread_local std::vector<Tensor>* pending = nullptr;
  if (pending != nullptr) {
    for (Tensor& input : inputs) pending->push_back(std::move(input));
    return;
  }
  pending = &inputs;
  while (!inputs.empty()) {
    const Tensor last = std::move(inputs.back());
    inputs.pop_back();
  }
  pending = nullptr;
}

void throw_undefined() { fail("This Tensor holds nothing: it was default-constructed or moved from."); }

Tensor wrap(Array array, CutSet cuts) {
  auto node = std::make_shared<Node>(std::move(array));
  node->cuts = std::move(cuts);
  return TensorAccess::make(std::move(node));
}

Tensor with_cuts(const Tensor& x, CutSet cuts) {
  const auto node = std::make_shared<Node>(usable_node("gradients", x).value);
  Tensor same = record(node, Op::identity, std::span(&x, 1), {});
  node->cuts = std::move(cuts);
  return with_tie(std::move(same), tie_of(x));
}

const Array& values_of(std::string_view caller, const Tensor& x) {
  const Node& node = usable_node(caller, x);
  if (!node.has_data()) {
    fail(
        "{}: this {} is a placeholder, whose values are not known while a function is traced. To choose by a value, "
        "use where or cond; to loop, use scan or while_loop; to see a value, return it from the function.",
        caller, node.value.spec);
  }
  if (node.value.is_live()) Watch::note_elements(node.value);
  return node.value;
}

Array host_values(std::string_view caller, const Tensor& x) {
  return contiguous(transfer(values_of(caller, x), Device::cpu()));
}

Tensor make_variable(const Tensor& x, const std::shared_ptr<Scope>& scope, std::int64_t number, std::int64_t family,
                     CutSet cuts) {
  const Node& source = usable_node("grad", x);
  const auto node = std::make_shared<Node>(source.value.is_live() ? lasting_values(x) : source.value);
  node->scopes = ScopeSet(scope);
  Tensor variable = record(node, Op::identity, std::span(&x, 1), VariableMark{number, family});
  node->cuts = std::move(cuts);
  return variable;
}

Tensor make_placeholder(const Spec& spec, const std::shared_ptr<Scope>& scope) {
  auto node = std::make_shared<Node>(spec.shape, spec.dtype, spec.device);
  node->scopes = ScopeSet(scope);
  return record(std::move(node), Op::input, {}, {});
}

Device common_device(std::string_view caller, std::span<const Tensor> tensors) {
  const auto on_gpu = std::ranges::find_if(tensors, [](const Tensor& x) { return !x.device().is_cpu(); });
  if (on_gpu == tensors.end()) return Device::cpu();
  const Device device = on_gpu->device();
  for (const Tensor& x : tensors) {
    if (x.device() != device && !node_of(x).value.is_filled()) {
      throw DeviceMismatch(
          fmt::format("{}: one tensor is on {} and another, of shape {}, is on {}. Move one with to_device.", caller,
                      device, x.shape(), x.device()),
          device);
    }
  }
  return device;
}

void refuse_complex(std::string_view caller, DType dtype) {
  if (is_complex(dtype)) fail("{}: needs real numbers, but got {}. Take real, imag or abs first.", caller, dtype);
}

Tensor apply(Op op, const Shape& shape, DType dtype, std::span<const Tensor> inputs, const Attributes& attributes) {
  PerOperand<const Array*> operands(inputs.size());
  bool has_data = true;
  bool is_on_cpu = true;
  bool has_view = false;
  bool has_recipe = false;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Node& input = usable_node(name_of(op), inputs[index]);
    const DType given = input.value.spec.dtype;
    if (is_complex(given) && !takes_complex(op)) refuse_complex(name_of(op), given);
    has_data = has_data && input.has_data();
    is_on_cpu = is_on_cpu && input.value.spec.device.is_cpu();
    has_view = has_view || input.value.is_live();
    has_recipe = has_recipe || input.recipe != nullptr;
    operands.all[index] = &input.value;
  }
  if (has_view) {
    if (const auto copied = with_views_copied(inputs)) return apply(op, shape, dtype, *copied, attributes);
  }
  if (!is_on_cpu) {
    if (const auto moved = with_constants_moved(inputs)) return apply(op, shape, dtype, *moved, attributes);
  }
  auto node = std::make_shared<Node>(shape, dtype, is_on_cpu ? Device::cpu() : common_device(name_of(op), inputs));
  if (has_data) compute(op, operands.all, attributes, node->value);
  if (has_view && has_data && !node->value.is_live()) note_views_read(inputs);
  if (has_recipe) node->recipe = recipe_for(op, node->value.spec, inputs, attributes);
  return record(std::move(node), op, inputs, attributes);
}

Tensor apply(Op op, std::span<const Tensor> inputs, const Attributes& attributes) {
  PerOperand<const Spec*> specs(inputs.size());
  std::ranges::transform(inputs, specs.all.begin(), [](const Tensor& x) { return &node_of(x).value.spec; });
  const Spec result = result_spec(op, specs.all, attributes, {.dtype = specs.all[0]->dtype});
  return apply(op, result.shape, result.dtype, inputs, attributes);
}

Tensor as_composite(const Composite& function, const Tensor& result, std::vector<Tensor> inputs) {
  if (node_of(result).has_data()) return result;
  inputs.insert(inputs.begin(), result);
  return apply(Op::composite, inputs, function);
}

Tensor apply_transfer(const Tensor& x, Device device) {
  if (!node_of(x).has_data()) {
    fail("to_device: a traced function runs on one device, so it cannot move a {} to {}. Move it before the call.",
         x.spec(), device);
  }
  auto node = std::make_shared<Node>(transfer(values_of("to_device", x), device));
  if (has_default_precision(x)) node->recipe = recipe_for(Op::transfer, node->value.spec, std::span(&x, 1), {});
  return record(std::move(node), Op::transfer, std::span(&x, 1), {});
}

}  // namespace weft::detail
