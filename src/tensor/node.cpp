#include "tensor/node.hpp"

#include <algorithm>

#include "backend/eager.hpp"
#include "core/fail.hpp"

namespace weft::detail {

namespace {

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> counter = 0;
  return counter.fetch_add(1, std::memory_order_relaxed);
}

void refuse_escaped(std::string_view caller, const Node& node) {
  if (node.has_data() || !node.scopes.any_closed_trace()) return;
  fail("{}: this {} is a placeholder that escaped from a function traced by jit. Return it from that function.", caller,
       node.value.spec);
}

/// A node for `value`, with edges to `inputs` if any of them is recorded.
Tensor make_node(Array value, Op op, std::span<const Tensor> inputs, const Attributes& attributes,
                 ScopeSet scopes = {}) {
  auto node = std::make_shared<Node>(std::move(value));
  for (const Tensor& input : inputs) scopes.add_open(node_of(input).scopes);
  if (!scopes.empty()) {
    node->scopes = std::move(scopes);
    node->op = op;
    node->attributes = attributes;
    node->inputs.assign(inputs.begin(), inputs.end());
    node->serial = next_serial();
  }
  return TensorAccess::make(std::move(node));
}

}  // namespace

Node::~Node() {
  if (inputs.empty()) return;
  // The outermost destructor on this thread drops the edges one by one. Those that it sets off only hand theirs over.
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

const Node& node_of(const Tensor& x) {
  if (!x.defined()) fail("This Tensor holds nothing: it was default-constructed or moved from.");
  return *TensorAccess::pointer(x);
}

Tensor wrap(Array array) { return TensorAccess::make(std::make_shared<Node>(std::move(array))); }

const Array& values_of(std::string_view caller, const Tensor& x) {
  const Node& node = node_of(x);
  refuse_escaped(caller, node);
  if (!node.has_data()) {
    fail(
        "{}: this {} is a placeholder, whose values are not known while a function is traced. To choose by a value, "
        "use where; to see a value, return it from the function.",
        caller, node.value.spec);
  }
  return node.value;
}

Array host_values(std::string_view caller, const Tensor& x) {
  return contiguous(transfer(values_of(caller, x), Device::cpu()));
}

Tensor make_variable(const Tensor& x, const std::shared_ptr<Scope>& scope) {
  refuse_escaped("grad", node_of(x));
  return make_node(node_of(x).value, Op::identity, std::span(&x, 1), {}, ScopeSet(scope));
}

Tensor make_placeholder(const Spec& spec, const std::shared_ptr<Scope>& scope) {
  return make_node({spec, {}, nullptr}, Op::input, {}, {}, ScopeSet(scope));
}

Device common_device(std::string_view caller, std::span<const Tensor> tensors) {
  const auto on_gpu = std::ranges::find_if(tensors, [](const Tensor& x) { return !x.device().is_cpu(); });
  if (on_gpu == tensors.end()) return Device::cpu();
  const Device device = on_gpu->device();
  for (const Tensor& x : tensors) {
    if (x.device() != device && !node_of(x).value.is_filled()) {
      fail("{}: one tensor is on {} and another, of shape {}, is on {}. Move one with to_device.", caller, device,
           x.shape(), x.device());
    }
  }
  return device;
}

Tensor apply(Op op, const Shape& shape, DType dtype, std::span<const Tensor> inputs, const Attributes& attributes) {
  const Spec spec{shape, dtype, common_device(name_of(op), inputs)};
  std::array<const Array*, 3> few{};
  std::vector<const Array*> many(inputs.size() > few.size() ? inputs.size() : 0);
  const std::span operands(many.empty() ? few.data() : many.data(), inputs.size());
  bool has_data = true;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Node& node = node_of(inputs[index]);
    refuse_escaped(name_of(op), node);
    has_data = has_data && node.has_data();
    operands[index] = &node.value;
  }
  return make_node(has_data ? compute(op, spec, operands, attributes) : Array{spec, {}, nullptr}, op, inputs,
                   attributes);
}

Tensor apply_transfer(const Tensor& x, Device device) {
  if (!node_of(x).has_data()) {
    fail("to_device: a traced function runs on one device, so it cannot move a {} to {}. Move it before the call.",
         x.spec(), device);
  }
  return make_node(transfer(node_of(x).value, device), Op::transfer, std::span(&x, 1), {});
}

}  // namespace weft::detail
