#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "core/array.hpp"
#include "core/op.hpp"
#include "tensor/scope.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// What a Tensor points to. Everything after `value` is set only if the node was recorded.
struct Node {
  explicit Node(Array array) : value(std::move(array)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Frees a chain of any length without recursion.
  ~Node();

  bool has_data() const { return value.buffer != nullptr; }

  Array value;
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

/// Throws if `x` is undefined.
const Node& node_of(const Tensor& x);

/// A plain tensor with these values.
Tensor wrap(Array array);

/// The values of `x`. Throws for a placeholder, with `caller` in the message.
const Array& values_of(std::string_view caller, const Tensor& x);

/// The values of `x`, contiguous and on the CPU. Copies only if they are not.
Array host_values(std::string_view caller, const Tensor& x);

/// Whether operations on `x` are recorded: it descends from a scope that is still open.
inline bool is_recorded(const Tensor& x) { return node_of(x).scopes.any_open(); }

/// A fresh identity node in `scope`: a variable. It keeps its edge, for the scopes outside.
Tensor make_variable(const Tensor& x, const std::shared_ptr<Scope>& scope);

Tensor make_placeholder(const Spec& spec, const std::shared_ptr<Scope>& scope);

/// Applies a primitive whose operands have been checked. It computes unless an input is a placeholder, and records
/// if an input is recorded. The result is on the inputs' device.
Tensor apply(Op op, const Shape& shape, DType dtype, std::span<const Tensor> inputs, const Attributes& attributes = {});
inline Tensor apply(Op op, const Shape& shape, DType dtype, std::initializer_list<Tensor> inputs,
                    const Attributes& attributes = {}) {
  return apply(op, shape, dtype, std::span(inputs.begin(), inputs.size()), attributes);
}

/// The one primitive that changes the device.
Tensor apply_transfer(const Tensor& x, Device device);

/// `x`, moved to `device` if that is a GPU and `x` is a filled tensor.
inline Tensor beside(const Tensor& x, Device device) {
  return !device.is_cpu() && node_of(x).value.is_filled() ? apply_transfer(x, device) : x;
}

/// The device that `tensors` share; filled ones fit any. Throws if they differ.
Device common_device(std::string_view caller, std::span<const Tensor> tensors);

}  // namespace weft::detail
