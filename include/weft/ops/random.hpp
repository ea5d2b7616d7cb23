#pragma once

#include <array>

#include "weft/tensor/tensor.hpp"

/// Random numbers are a pure function of a key: the same key gives the same bits, on every device. Use each key
/// once, and `split` it for more. A key is a uint64 tensor of rank 0, and results are made on the key's device.
namespace weft::random {

Tensor key(std::uint64_t seed);

/// `count` independent keys, as a tensor with one axis.
Tensor split(const Tensor& key, std::int64_t count);

template <std::size_t Count>
std::array<Tensor, Count> split(const Tensor& key) {
  const Tensor all = split(key, Count);
  std::array<Tensor, Count> keys;
  for (std::size_t i = 0; i < Count; ++i) keys[i] = all[static_cast<std::int64_t>(i)];
  return keys;
}

/// A key that depends on `key` and on an integer, such as a step number.
Tensor fold_in(const Tensor& key, std::int64_t data);
Tensor fold_in(const Tensor& key, const Tensor& data);

/// Uniform uint64 values.
Tensor bits(const Tensor& key, const Shape& shape);
/// Uniform in [0, 1).
Tensor uniform(const Tensor& key, const Shape& shape, DType dtype = DType::f32);
/// Standard normal, and always finite.
Tensor normal(const Tensor& key, const Shape& shape, DType dtype = DType::f32);

}  // namespace weft::random
