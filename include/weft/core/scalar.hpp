#pragma once

#include <array>
#include <cstring>

#include "weft/core/dtype.hpp"

namespace weft {

/// One number, with its dtype. Scalars compare by their bits.
class Scalar {
 public:
  Scalar() = default;
  template <Element T>
  Scalar(T value) : dtype_(dtype_of<T>) {
    std::memcpy(bits_.data(), &value, sizeof(T));
  }

  /// The element of `dtype` that is stored at `element`.
  static Scalar from_bytes(DType dtype, const void* element);

  DType dtype() const { return dtype_; }
  /// The number as a tensor stores it.
  const void* bytes() const { return bits_.data(); }

  /// Converts as `Tensor::to` does.
  Scalar to(DType dtype) const;

  template <Element T>
  T as() const {
    const Scalar converted = to(dtype_of<T>);
    T value;
    std::memcpy(static_cast<void*>(&value), converted.bytes(), sizeof(T));
    return value;
  }

  bool operator==(const Scalar&) const = default;

 private:
  std::array<std::uint64_t, 2> bits_{};
  DType dtype_ = DType::f32;
};

}  // namespace weft
