#pragma once

#include <array>

#include "weft/tensor/tensor.hpp"

namespace weft {

// All of these give views.

/// One tensor for each position on `axis`, without that axis. The inverse of `stack`.
std::vector<Tensor> unstack(const Tensor& x, std::int64_t axis = 0);
/// Lux's name for `unstack`.
std::vector<Tensor> eachslice(const Tensor& x, std::int64_t axis = 0);

/// Cuts `axis` into `count` equal parts, such as the gates of an LSTM. A remainder is an error.
std::vector<Tensor> multigate(const Tensor& x, std::int64_t count, std::int64_t axis = -1);

template <std::size_t Count>
std::array<Tensor, Count> multigate(const Tensor& x, std::int64_t axis = -1) {
  std::array<Tensor, Count> gates;
  std::ranges::move(multigate(x, Count, axis), gates.begin());
  return gates;
}

}  // namespace weft
