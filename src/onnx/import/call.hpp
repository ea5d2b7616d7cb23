#pragma once

// What an operator sees of its node: the inputs and the attributes, each checked as it is read.

#include "core/fail.hpp"
#include "onnx/format/graph.hpp"
#include "transform/leaves.hpp"

namespace weft::detail::onnx {

/// A tensor, a sequence of them, or with neither an optional value that is absent.
struct Value {
  Value() = default;
  Value(Tensor x) : tensor(std::move(x)) {}
  explicit Value(Leaves items) : sequence(std::make_shared<const Leaves>(std::move(items))) {}

  Tensor tensor;
  std::shared_ptr<const Leaves> sequence;
};

using Values = std::vector<Value>;

/// An operator needed to read a tensor, which is being traced.
struct NeedsValues : Error {
  using Error::Error;
};

class Frame;

class Call {
 public:
  Call(const Node& node, Values inputs, const Frame& frame);

  const Node& node() const { return node_; }
  const Frame& frame() const { return frame_; }
  std::int64_t opset() const;
  bool wants(std::size_t output) const { return output < node_.outputs.size() && !node_.outputs[output].empty(); }

  const Values& values() const { return inputs_; }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input].tensor.defined(); }
  /// A constant comes on the device of the other inputs.
  Tensor operator[](std::size_t input) const;
  /// The same, but undefined if the input is left out.
  Tensor optional(std::size_t input) const { return has(input) ? (*this)[input] : Tensor(); }
  /// An input that must have from `least` to `most` axes.
  Tensor ranked(std::size_t input, int least, int most) const;
  Tensor ranked(std::size_t input, int rank) const { return ranked(input, rank, rank); }
  Leaves from(std::size_t first) const;
  const Leaves& sequence(std::size_t input) const;
  /// `x` on the device of the inputs.
  Tensor placed(const Tensor& x) const;

  /// Whether the input's values can be read: it does not depend on what is traced.
  bool is_known(std::size_t input) const;
  /// For an input that decides a shape.
  Tensor known(std::size_t input) const;
  Integers known_integers(std::size_t input) const { return known(input).to_vector<std::int64_t>(); }
  std::int64_t known_integer(std::size_t input) const { return known(input).item<std::int64_t>(); }

  bool has(std::string_view attribute) const { return node_.find(attribute) != nullptr; }
  /// Without a default, an attribute must be there.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  /// An integer from 1 to 2^31 - 1.
  std::int64_t count(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  double real(std::string_view name, double otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise = "") const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  const Graph& graph(std::string_view name) const;
  /// The attribute "axis", in [0, rank).
  int axis(std::optional<std::int64_t> otherwise, int rank) const;
  /// Empty if it is not there.
  Integers integers(std::string_view name) const;
  /// The attribute, or else the input that later opsets have in its place.
  Integers integers(std::string_view name, std::size_t input) const;
  /// `length` numbers from 0 to 2^31 - 1.
  Integers sizes(std::string_view name, std::size_t length, std::int64_t otherwise) const;

 private:
  /// Null if it is not there and `is_needed` is false.
  const Attribute* attribute(std::string_view name, Attribute::Kind kind, bool is_needed) const;

  const Node& node_;
  Values inputs_;
  const Frame& frame_;
  Device device_;
};

/// `axis` in [0, rank).
int checked_axis(std::int64_t axis, int rank);

}  // namespace weft::detail::onnx
