#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "core/array.hpp"
#include "ir/op.hpp"
#include "tensor/cut.hpp"
#include "tensor/scope.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

struct Recipe;

/// What a Tensor points to. Everything from `scopes` on is set only if the node was recorded.
struct Node {
  explicit Node(Array array) : value(std::move(array)) {}
  /// Without data.
  Node(const Shape& shape, DType dtype, Device device) : value{{shape, dtype, device}, {}, nullptr} {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Frees a chain of any length without recursion.
  ~Node();

  bool has_data() const { return value.buffer != nullptr; }

  Array value;
  /// Of a compound op, whose own value is a dummy.
  std::unique_ptr<std::vector<Array>> results;
  /// See promotion.hpp. It is set before the node is shared.
  mutable std::shared_ptr<const Recipe> recipe;
  CutSet cuts;
  ScopeSet scopes;
  Op op = Op::input;
  Attributes attributes;
  std::vector<Tensor> inputs;
  std::uint64_t serial = 0;  // greater than that of every input
};

struct TensorAccess {
  static Tensor make(std::shared_ptr<const Node> node) {
    Tensor tensor;
    tensor.node_ = std::move(node);
    return tensor;
  }
  static const std::shared_ptr<const Node>& pointer(const Tensor& tensor) { return tensor.node_; }
};

[[noreturn]] void throw_undefined();

/// Throws if `x` is undefined.
inline const Node& node_of(const Tensor& x) {
  if (!x.defined()) throw_undefined();
  return *TensorAccess::pointer(x);
}

/// Also throws for a placeholder whose trace has ended.
const Node& usable_node(std::string_view caller, const Tensor& x);

/// Gives `node` its op and its edges, if it is in a scope or an input is recorded.
Tensor record(std::shared_ptr<Node> node, Op op, std::span<const Tensor> inputs, const Attributes& attributes);

/// A plain tensor with these values.
Tensor wrap(Array array, CutSet cuts = {});

/// The same values and ties, with other cuts.
Tensor with_cuts(const Tensor& x, CutSet cuts);

/// The values of `x`. Throws for a placeholder, with `caller` in the message.
const Array& values_of(std::string_view caller, const Tensor& x);

/// The values of `x`, contiguous and on the CPU. Copies only if they are not.
Array host_values(std::string_view caller, const Tensor& x);

/// Whether operations on `x` are recorded: it descends from a scope that is still open.
inline bool is_recorded(const Tensor& x) { return node_of(x).scopes.any_open(); }

/// A fresh identity node in `scope`: a variable. It keeps its edge, for the scopes outside. Its VariableMark holds
/// `number` and `family`, and it has `cuts` in place of those of `x`.
Tensor make_variable(const Tensor& x, const std::shared_ptr<Scope>& scope, std::int64_t number, std::int64_t family = 0,
                     CutSet cuts = {});

/// The number of every variable of the tape. One of those may descend from another.
inline constexpr std::int64_t kTapeVariable = -1;

inline bool is_variable(const Node& node, const Scope& scope) {
  if (node.op != Op::identity || !node.scopes.contains(scope)) return false;
  if (scope.kind() != Scope::Kind::tape) return !node_of(node.inputs[0]).scopes.contains(scope);
  return node.attributes.has<VariableMark>() && node.attributes.as<VariableMark>().number == kTapeVariable;
}

Tensor make_placeholder(const Spec& spec, const std::shared_ptr<Scope>& scope);

void refuse_complex(std::string_view caller, DType dtype);

/// Applies a primitive whose operands have been checked. It computes unless an input is a placeholder, and records
/// if an input is recorded. The result is on the inputs' device, and the op's shape rule gives its shape and dtype.
Tensor apply(Op op, std::span<const Tensor> inputs, const Attributes& attributes = {});
inline Tensor apply(Op op, std::initializer_list<Tensor> inputs, const Attributes& attributes = {}) {
  return apply(op, std::span(inputs.begin(), inputs.size()), attributes);
}

/// The same, where the caller chooses the shape or the dtype, as for a reshape or a cast, or has them from a Program.
Tensor apply(Op op, const Shape& shape, DType dtype, std::span<const Tensor> inputs, const Attributes& attributes = {});
inline Tensor apply(Op op, const Shape& shape, DType dtype, std::initializer_list<Tensor> inputs,
                    const Attributes& attributes = {}) {
  return apply(op, shape, dtype, std::span(inputs.begin(), inputs.size()), attributes);
}

/// `result`, which was computed from `inputs` alone. In a traced Program it also has the name of the function that did
/// that, so that a back end or an exporter can take the function as a whole.
Tensor as_composite(const Composite& function, const Tensor& result, std::vector<Tensor> inputs);

/// The one primitive that changes the device.
Tensor apply_transfer(const Tensor& x, Device device);

/// `x`, moved to `device` if that is a GPU and `x` is a filled tensor.
inline Tensor beside(const Tensor& x, Device device) {
  return !device.is_cpu() && node_of(x).value.is_filled() ? apply_transfer(x, device) : x;
}

/// Tensors on `device`, a GPU, met one that is elsewhere.
struct DeviceMismatch : Error {
  DeviceMismatch(const std::string& message, Device gpu) : Error(message), device(gpu) {}
  Device device;
};

/// The device that `tensors` share; filled ones fit any. Throws a DeviceMismatch if they differ.
Device common_device(std::string_view caller, std::span<const Tensor> tensors);

}  // namespace weft::detail
