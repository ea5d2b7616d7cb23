#pragma once

#include <string_view>

#include "weft/tensor/tensor.hpp"

namespace weft {

/// A sum of products in NumPy's notation, such as "bij,bjk->bik". Letters label axes, and "..." stands for any number
/// of axes. A label that is not in the output is summed over, and one that an operand repeats takes its diagonal.
/// Without "->", the output is the "..." axes and then the labels that appear once, in alphabetical order.
///
/// Operands are multiplied two at a time as matrix products, the cheapest pair first.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

template <std::same_as<Tensor>... Rest>
Tensor einsum(std::string_view equation, const Tensor& first, const Rest&... rest) {
  return einsum(equation, std::vector<Tensor>{first, rest...});
}

}  // namespace weft
