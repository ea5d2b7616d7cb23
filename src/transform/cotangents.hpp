#pragma once

#include <map>

#include "core/op.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// The sum of the parts of one node's cotangent. Half types are added up in float32.
///
/// Those that come through slices which do not overlap are kept as they are, and joined once. Padding each to the whole
/// shape would make k slices of one tensor cost k times its size.
class Cotangent {
 public:
  /// An undefined part is zero.
  void add(Tensor part);
  /// Adds the cotangent of `slice`, whose operand is this node.
  void add_through_slice(const Tensor& slice, Tensor part);

  /// The sum, which is undefined if nothing was added. `node` is the tensor that this is the cotangent of.
  Tensor take(const Tensor& node);

 private:
  struct Slices {
    int axis;
    std::map<std::int64_t, Tensor> by_start;
  };

  void join_slices(const Tensor& node);

  Tensor total_;
  std::unique_ptr<Slices> slices_;
};

}  // namespace weft::detail
