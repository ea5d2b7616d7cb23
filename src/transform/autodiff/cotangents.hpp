#pragma once

#include <map>

#include "ir/op.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// The sum of the parts of one node's cotangent. Half types are added up in float32.
///
/// Parts that come through slices are kept as they are, in layers of slices that do not overlap, and each layer is
/// joined once. Padding each part to the whole shape would make k slices of one tensor cost k times its size.
class Cotangent {
 public:
  /// An undefined part is zero.
  void add(Tensor part);
  /// Adds the cotangent of `slice`, whose operand is this node.
  void add_through_slice(const Tensor& slice, Tensor part);

  /// The sum, which is undefined if nothing was added. `node` is the tensor that this is the cotangent of.
  Tensor take(const Tensor& node);

 private:
  struct Layer {
    int axis;
    std::map<std::int64_t, Tensor> by_start{};

    /// Takes `part`, unless it would overlap another.
    bool take(std::int64_t start, Tensor& part);
    Tensor joined(const Tensor& node) const;
  };

  Tensor total_;
  std::vector<Layer> layers_;
};

}  // namespace weft::detail
