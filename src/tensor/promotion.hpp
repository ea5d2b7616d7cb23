#pragma once

// Float32 that nobody asked for must not leak into float64. `arange(4) * 0.1` is float32 only because some dtype had to
// be chosen. So such a tensor keeps a Recipe: the ops that made it from integers and C++ numbers. When it joins a
// float64 tensor, those ops run again in float64.

#include "tensor/node.hpp"

namespace weft::detail {

/// Whether `x` is float32 or complex64 only by default.
inline bool has_default_precision(const Tensor& x) { return node_of(x).recipe != nullptr; }

/// `x`, converted for an op whose other operands have decided on `dtype`.
Tensor promoted(const Tensor& x, DType dtype);

/// `x`, which is exact or has the default precision, converted to `dtype` because nothing else decides.
Tensor by_default(const Tensor& x, DType dtype);

/// A tensor filled with `value`, whose `dtype` nobody asked for.
Tensor filled_by_default(const Shape& shape, Scalar value, DType dtype);

/// Whether `x` has the default precision, and its Recipe can be followed.
bool can_be_widened(const Tensor& x);

/// Whether `x` has the default precision, and may have lost digits to it.
bool is_rounded_by_default(const Tensor& x);

/// A traced function sees placeholders, which have no Recipe. This finds out whether it joins them to float64. If so,
/// it is traced again, and takes in float64 those arguments that were rounded by default.
class WideningProbe {
 public:
  WideningProbe();

  /// `placeholder` is new, and stands for `argument`.
  void watch(const Tensor& placeholder, const Tensor& argument) const;
  bool has_seen_widening() const;

 private:
  std::shared_ptr<const Recipe> marker_;
};

/// The Recipe of an op's result. It is null unless all of the op's inexact inputs have one.
std::shared_ptr<const Recipe> recipe_for(Op op, const Spec& result, std::span<const Tensor> inputs,
                                         const Attributes& attributes);

}  // namespace weft::detail
