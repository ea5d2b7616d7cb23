#pragma once

// The parts of complex numbers. Those that take one tensor also take a real one, whose imaginary part is 0.

#include "weft/ops/operand.hpp"

namespace weft {

/// real + i imag. The parts broadcast. It is complex128 if they promote to float64, and otherwise complex64.
Tensor make_complex(const Operand& real, const Operand& imag);

Tensor real(const Tensor& z);
Tensor imag(const Tensor& z);
Tensor conj(const Tensor& z);
/// atan2(imag(z), real(z)).
Tensor angle(const Tensor& z);

}  // namespace weft
