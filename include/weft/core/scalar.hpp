#pragma once

#include <cstring>

#include "weft/core/dtype.hpp"

namespace weft {

/// One C++ number, with its dtype. Scalars compare by their bits.
class Scalar {
 public:
  Scalar() = default;
  template <Element T>
  Scalar(T value) : dtype_(dtype_of<T>) {
    std::memcpy(&bits_, &value, sizeof(T));
  }

  DType dtype() const { return dtype_; }

  /// Converts as `Tensor::to` does.
  Scalar to(DType dtype) const;

  template <Element T>
  T as() const {
    const Scalar converted = to(dtype_of<T>);
    T value;
    std::memcpy(&value, &converted.bits_, sizeof(T));
    return value;
  }

  bool operator==(const Scalar&) const = default;

 private:
  std::uint64_t bits_ = 0;
  DType dtype_ = DType::f32;
};

}  // namespace weft
