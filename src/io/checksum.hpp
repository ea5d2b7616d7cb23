#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// The CRC-32 of all that is added.
class Checksum {
 public:
  void add(std::string_view bytes);
  /// Adds the tensor's elements, in row-major order.
  void add(const Tensor& x);

  std::uint32_t value() const { return value_; }
  /// Eight hexadecimal digits.
  std::string text() const;

 private:
  std::uint32_t value_ = 0;
};

}  // namespace weft::detail
