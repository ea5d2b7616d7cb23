#pragma once

#include "weft/core/device.hpp"
#include "weft/core/dtype.hpp"
#include "weft/core/shape.hpp"

namespace weft {

/// Everything about a tensor but its values.
struct Spec {
  Shape shape{};
  DType dtype = DType::f32;
  Device device{};

  bool operator==(const Spec&) const = default;
};

/// Such as "float32[32, 10]", followed by the device unless that is the CPU.
std::string to_string(const Spec& spec);
std::ostream& operator<<(std::ostream& out, const Spec& spec);

}  // namespace weft
