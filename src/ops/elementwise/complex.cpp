#include "weft/ops/complex.hpp"

#include "ops/building.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/math.hpp"

namespace weft {

namespace detail {

namespace {

// clang-format off
constexpr std::array kComplexRules{
    linear(Op::real,         [](const Call&, const Tensor& dy, std::size_t) { return make_complex(dy, 0); }),
    linear(Op::imag,         [](const Call&, const Tensor& dy, std::size_t) { return make_complex(0, dy); }),
    linear(Op::conj,         [](const Call&, const Tensor& dy, std::size_t) { return conj(dy); }),
    linear(Op::make_complex, [](const Call&, const Tensor& dy, std::size_t input) {
      return input == 0 ? real(dy) : imag(dy);
    }),
};
// clang-format on

Tensor part(Op op, const Tensor& z) { return apply(op, {z}); }

}  // namespace

std::span<const Rule> complex_rules() { return kComplexRules; }

}  // namespace detail

using detail::Op;

Tensor make_complex(const Operand& real, const Operand& imag) {
  const DType parts = detail::common_dtype(real, imag);
  detail::refuse_complex("make_complex", parts);
  const DType dtype = result_type(parts, DType::c64);
  return detail::binary(Op::make_complex, real, imag, real_dtype(dtype), dtype);
}

Tensor real(const Tensor& z) { return is_complex(z.dtype()) ? detail::part(Op::real, z) : detail::without_tie(z); }
Tensor imag(const Tensor& z) { return is_complex(z.dtype()) ? detail::part(Op::imag, z) : zeros_like(z); }
Tensor conj(const Tensor& z) {
  return is_complex(z.dtype()) ? detail::arithmetic(Op::conj, z) : detail::without_tie(z);
}
Tensor angle(const Tensor& z) { return atan2(imag(z), real(z)); }

}  // namespace weft
