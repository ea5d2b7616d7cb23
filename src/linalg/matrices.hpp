#pragma once

// How the functions of `linalg` check their matrices, and hand them to a kernel.

#include "linalg/kernels.hpp"
#include "tensor/node.hpp"

namespace weft::detail {

/// Throws unless `a` holds square matrices.
void require_square(std::string_view caller, const Tensor& a);

/// The dtype of results, for operands of `dtype`.
constexpr DType linalg_dtype(DType dtype) { return is_inexact(dtype) ? dtype : DType::f32; }

/// Whether a result from `x` would be float32 only by default. It is then found in float64, and rounded by default.
bool has_digits_to_keep(const Tensor& x);

/// `x` in the dtype that kernels take for results of `dtype`.
Tensor for_kernels(const Tensor& x, DType dtype);

/// The shape of `x`, with other matrices in it.
Shape with_matrices(const Tensor& x, std::int64_t rows, std::int64_t columns);

/// The conjugate transpose, written ^H.
Tensor adjoint(const Tensor& x);

/// One identity matrix with the size, dtype and device of those in `a`.
Tensor identity_like(const Tensor& a);

/// The results are constants to every derivative, until a rule is attached.
std::vector<Tensor> call_kernel(std::string_view name, MatrixKernel kernel, std::vector<Tensor> operands,
                                std::vector<Spec> results);

}  // namespace weft::detail
