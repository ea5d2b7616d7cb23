#pragma once

#include <iosfwd>

#include "support/samples.hpp"
#include "weft/nn/layer.hpp"

namespace weft::test {

/// What a layer is differentiated in.
struct LayerPoint {
  Tree in;
  Tree params;
  WEFT_FIELDS(in, params)
};

/// One use of a layer. tests/fixtures/layer_cases.py has a case of the same name, which also gives the input.
struct LayerCase {
  std::string name;
  nn::Layer layer;
  /// Whether only test mode can be compared with PyTorch.
  bool is_random = false;

  /// A part of what layers.py wrote for this case. It is empty if there is none.
  Tree expected(const std::string& part, DType dtype) const;
  LayerPoint point(DType dtype) const;
  Tree state(DType dtype) const;

  /// The total of the `weighted_sum` of each output.
  Tensor loss(const LayerPoint& at, const Tree& state) const;
  /// "out", "next", which is the state, and "grad", which is the gradient of `loss`.
  Tree results(const LayerPoint& at, const Tree& state) const;
};

std::ostream& operator<<(std::ostream& out, const LayerCase& row);

/// Every layer, and the functions of `nn` that have none.
const std::vector<LayerCase>& layer_table();

}  // namespace weft::test
