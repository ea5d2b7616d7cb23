#pragma once

#include "weft/ops/operand.hpp"

namespace weft::detail {

/// What the tensor holds before the updates. An identity takes no share of the gradient of a tie.
enum class Start : std::uint8_t { value, identity };

/// `x`, with each row of `values` combined into the row that its position names. Positions may repeat. `combine` is
/// `multiply`, `minimum` or `maximum`, and values that tie for an extreme share its gradient equally.
Tensor combine_at(Tensor (*combine)(const Operand&, const Operand&), const Tensor& x, const Tensor& positions,
                  const Tensor& values, Start start = Start::value);

}  // namespace weft::detail
