#include "linalg/matrices.hpp"

#include "backend/backend.hpp"
#include "core/fail.hpp"
#include "ops/building.hpp"
#include "tensor/compound.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

void require_square(std::string_view caller, const Tensor& a) {
  if (a.rank() < 2 || a.shape()[-2] != a.shape()[-1]) {
    fail("{}: the shape {} must end in two equal axes, which hold square matrices.", caller, a.shape());
  }
}

bool has_digits_to_keep(const Tensor& x) {
  return (!is_inexact(x.dtype()) || (x.dtype() == DType::f32 && can_be_widened(x))) &&
         widest_float(x.device()) == DType::f64;
}

Tensor for_kernels(const Tensor& x, DType dtype) { return promoted(x, is_half(dtype) ? DType::f32 : dtype); }

Shape with_matrices(const Tensor& x, std::int64_t rows, std::int64_t columns) {
  return splice(x.shape(), x.rank() - 2, 2, {rows, columns});
}

Tensor adjoint(const Tensor& x) { return transpose(conj(x)); }

Tensor identity_like(const Tensor& a) {
  const std::int64_t size = a.shape().back();
  return (iota({size, 1}, DType::i64, a) == iota({size}, DType::i64, a)).to(a.dtype());
}

std::vector<Tensor> call_kernel(std::string_view name, MatrixKernel kernel, std::vector<Tensor> operands,
                                std::vector<Spec> results) {
  for (Tensor& operand : operands) operand = without_gradient(operand);
  HostDefinition host;
  host.name = name;
  host.results = std::move(results);
  host.function = kernel;
  host.takes_batches = true;
  return apply_host(std::move(host), operands);
}

}  // namespace weft::detail
