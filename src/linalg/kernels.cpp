// The only file that includes Eigen. Each matrix is copied into one type, in float64, so each algorithm is compiled
// once.

#include "linalg/kernels.hpp"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/shape_rules.hpp"

// Under another name, these templates cannot be merged with those of a host that compiles Eigen with other flags.
#define Eigen weft_eigen
#define EIGEN_MPL2_ONLY
#define EIGEN_STACK_ALLOCATION_LIMIT 16384
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>

namespace weft::detail {

namespace {

using Matrix = Eigen::MatrixXd;
using Matrices = std::vector<Matrix>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Calls `visit(stored element, element of matrix)` over matrix number `index` of `stack`.
template <class Visit>
void pair_elements(const Array& stack, std::int64_t index, Matrix& matrix, Visit visit) {
  const auto as = [&]<class T>(T /*zero*/) {
    T* stored = reinterpret_cast<T*>(stack.data()) + index * matrix.size();
    for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
      for (Eigen::Index column = 0; column < matrix.cols(); ++column) visit(*stored++, matrix(row, column));
    }
  };
  if (matrix.size() == 0) return;
  if (stack.spec.dtype == DType::i64) return as(std::int64_t{});
  return stack.spec.dtype == DType::f32 ? as(float{}) : as(double{});
}

/// Which matrix of an `operand` goes with matrix number `index` of a `result`.
std::int64_t source_of(std::int64_t index, const Shape& operand, const Shape& result) {
  std::int64_t source = 0;
  std::int64_t stride = 1;
  for (int axis = result.rank() - 3; axis >= 0; --axis) {
    if (operand[axis] != 1) source += index % result[axis] * stride;
    stride *= operand[axis];
    index /= result[axis];
  }
  return source;
}

Matrices room_for(Arrays stacks) {
  Matrices matrices;
  for (const Array& stack : stacks) matrices.emplace_back(stack.spec.shape[-2], stack.spec.shape[-1]);
  return matrices;
}

template <class Routine>
void for_each_matrix(Arrays operands, Arrays results, Routine routine) {
  const Shape& shape = results[0].spec.shape;
  const std::int64_t count = extent(shape, all_axes(shape.rank() - 2));
  if (count == 0) return;
  Matrices in = room_for(operands);
  Matrices out = room_for(results);
  std::vector<std::int64_t> loaded(in.size(), -1);
  for (std::int64_t index = 0; index < count; ++index) {
    for (std::size_t i = 0; i < in.size(); ++i) {
      const std::int64_t source = source_of(index, operands[i].spec.shape, shape);
      if (std::exchange(loaded[i], source) == source) continue;
      pair_elements(operands[i], source, in[i], [](auto stored, double& value) { value = stored; });
    }
    routine(std::as_const(in), out);
    for (std::size_t i = 0; i < out.size(); ++i) {
      pair_elements(results[i], index, out[i], []<class T>(T& stored, double value) { stored = T(value); });
    }
  }
}

template <Eigen::UpLoType Triangle>
void substitute(const Matrices& in, Matrices& out) {
  Matrix& x = out[0] = in[1];
  if (x.size() == 0 || (in[0].diagonal().array() == 0).any()) {
    x.setConstant(kNaN);
  } else if (x.cols() == 1) {
    in[0].triangularView<Triangle>().solveInPlace(x.col(0));
  } else {
    in[0].triangularView<Triangle>().solveInPlace(x);
  }
}

}  // namespace

void factor_lu(Arrays operands, Arrays results) {
  Eigen::PartialPivLU<Matrix> lu;
  for_each_matrix(operands, results, [&](const Matrices& in, Matrices& out) {
    out[3].setOnes();
    if (in[0].size() == 0) return;
    lu.compute(in[0]);
    out[0] = lu.matrixLU().triangularView<Eigen::UnitLower>();
    out[1] = lu.matrixLU().triangularView<Eigen::Upper>();
    for (int row = 0; row < lu.rows(); ++row) out[2](lu.permutationP().indices()[row], 0) = row;
    out[3].setConstant(static_cast<double>(lu.permutationP().determinant()));
  });
}

void factor_cholesky(Arrays operands, Arrays results) {
  Eigen::LLT<Matrix> cholesky;
  for_each_matrix(operands, results, [&](const Matrices& in, Matrices& out) {
    if (in[0].size() == 0) return;
    out[0] = cholesky.compute(in[0]).matrixL();
    if (cholesky.info() != Eigen::Success || out[0].hasNaN()) out[0].setConstant(kNaN);
  });
}

void factor_qr(Arrays operands, Arrays results) {
  Eigen::HouseholderQR<Matrix> qr;
  for_each_matrix(operands, results, [&](const Matrices& in, Matrices& out) {
    out[0].setIdentity();
    if (in[0].size() == 0) return;
    // A reflection squares its column. A power of two brings that into range without rounding.
    const double largest = in[0].cwiseAbs().maxCoeff();
    const double scale = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest)) : 1;
    qr.compute(in[0] / scale);
    out[0].applyOnTheLeft(qr.householderQ());
    out[1] = qr.matrixQR().topRows(out[1].rows()).triangularView<Eigen::Upper>();
    out[1] *= scale;
  });
}

void substitute_lower(Arrays operands, Arrays results) { for_each_matrix(operands, results, substitute<Eigen::Lower>); }
void substitute_upper(Arrays operands, Arrays results) { for_each_matrix(operands, results, substitute<Eigen::Upper>); }

}  // namespace weft::detail
