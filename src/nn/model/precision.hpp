#pragma once
// Mixed precision. A layer's parameters and input are converted only when it is called, so inner settings get the
// unrounded values, and the state and whatever lies between layers keep their precision.

#include "weft/nn/layer.hpp"

namespace weft::detail {

/// The dtype that this thread's layers compute in while it lives, if they have parameters.
class ComputeDType {
 public:
  explicit ComputeDType(std::optional<DType> dtype);
  ComputeDType(const ComputeDType&) = delete;
  ComputeDType& operator=(const ComputeDType&) = delete;
  ~ComputeDType();

  static std::optional<DType> current();
  /// `tree` in that dtype, if there is one.
  static Tree convert(const Tree& tree);

 private:
  std::optional<DType> outer_;
};

/// As AlternatePrecision, but the input is left to the first layer that has parameters.
nn::Layer mixed_precision(DType dtype, const nn::Layer& layer);

}  // namespace weft::detail
