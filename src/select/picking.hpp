#pragma once

#include "weft/select/subscript.hpp"

namespace weft::detail {

/// What a list of indices picks from a tensor. See subscript.hpp for the rules.
class Picking {
 public:
  /// What one axis of the tensor gives: every `step`th position from `start` on, or the positions in a tensor.
  struct Axis {
    std::int64_t start = 0;
    std::int64_t step = 1;
    std::int64_t count = 1;
    Tensor positions{};
    /// The axis of the result, for a Slice.
    std::optional<int> place{};
  };

  Picking(const Tensor& x, const std::vector<AnyIndex>& indices);

  /// Of the result.
  const Shape& shape() const { return shape_; }
  const std::vector<Axis>& axes() const { return axes_; }
  /// The axes that have an index tensor.
  const std::vector<int>& tensor_axes() const { return tensor_axes_; }
  /// With one index tensor: whether its axes come after those of the Slices before it.
  bool keeps_order() const;
  bool may_repeat() const { return tensor_shape_.elements() > 1; }

  Tensor read() const;
  /// In the shape of the result: where each of its elements is in the flattened tensor.
  Tensor flat_positions() const;

 private:
  Axis axis_for(const AnyIndex& index) const;

  const Tensor& x_;
  std::vector<Axis> axes_;
  std::vector<int> tensor_axes_;
  Shape tensor_shape_;    // that the index tensors broadcast to
  int tensor_place_ = 0;  // the first axis of the result that they take
  Shape shape_;
};

}  // namespace weft::detail
