// The only file that includes Eigen. Each matrix is copied into float64 or complex128, so each algorithm is compiled
// only twice.

#include "linalg/kernels.hpp"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/shapes.hpp"

// Under another name, these templates cannot be merged with those of a host that compiles Eigen with other flags.
#define Eigen weft_eigen
#define EIGEN_MPL2_ONLY
#define EIGEN_STACK_ALLOCATION_LIMIT 16384
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>

namespace weft::detail {

namespace {

using Complex = std::complex<double>;
template <class Number>
using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic>;
template <class Number>
using Matrices = std::vector<Matrix<Number>>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Calls `visit(stored element, element of matrix)` over matrix number `index` of `stack`.
template <class Number, class Visit>
void pair_elements(const Array& stack, std::int64_t index, Matrix<Number>& matrix, Visit visit) {
  const auto as = [&]<class T>(T /*zero*/) {
    T* stored = reinterpret_cast<T*>(stack.data()) + index * matrix.size();
    for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
      for (Eigen::Index column = 0; column < matrix.cols(); ++column) visit(*stored++, matrix(row, column));
    }
  };
  if (matrix.size() == 0) return;
  if (stack.spec.dtype == DType::i64) return as(std::int64_t{});
  using Narrow = std::conditional_t<std::same_as<Number, Complex>, std::complex<float>, float>;
  return stack.spec.dtype == dtype_of<Narrow> ? as(Narrow{}) : as(Number{});
}

template <class To, class From>
void assign(To& to, From from) {
  if constexpr (std::integral<To>) {
    to = static_cast<To>(std::real(from));
  } else {
    to = static_cast<To>(from);
  }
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

template <class Number>
Matrices<Number> room_for(Arrays stacks) {
  Matrices<Number> matrices;
  for (const Array& stack : stacks) matrices.emplace_back(stack.spec.shape[-2], stack.spec.shape[-1]);
  return matrices;
}

template <class Number, class Routine>
void for_each_matrix(Arrays operands, Arrays results, Routine routine) {
  const Shape& shape = results[0].spec.shape;
  const std::int64_t count = extent(shape, all_axes(shape.rank() - 2));
  if (count == 0) return;
  auto in = room_for<Number>(operands);
  auto out = room_for<Number>(results);
  std::vector<std::int64_t> loaded(in.size(), -1);
  for (std::int64_t index = 0; index < count; ++index) {
    for (std::size_t i = 0; i < in.size(); ++i) {
      const std::int64_t source = source_of(index, operands[i].spec.shape, shape);
      if (std::exchange(loaded[i], source) == source) continue;
      pair_elements(operands[i], source, in[i], [](auto stored, Number& value) { assign(value, stored); });
    }
    routine(std::as_const(in), out);
    for (std::size_t i = 0; i < out.size(); ++i) {
      pair_elements(results[i], index, out[i], [](auto& stored, Number value) { assign(stored, value); });
    }
  }
}

template <class Number, Eigen::UpLoType Triangle, bool IsGuarded>
void substitute(Arrays operands, Arrays results) {
  for_each_matrix<Number>(operands, results, [](const Matrices<Number>& in, Matrices<Number>& out) {
    Matrix<Number>& x = out[0] = in[1];
    if (x.size() == 0 || (in[0].diagonal().array() == Number(0)).any()) {
      x *= kNaN;
    } else if (x.cols() == 1) {
      in[0].template triangularView<Triangle>().solveInPlace(x.col(0));
    } else {
      in[0].template triangularView<Triangle>().solveInPlace(x);
    }
    for (Eigen::Index column = 0; IsGuarded && column < x.cols(); ++column) {
      if ((in[1].col(column).array() == Number(0)).all()) x.col(column).setZero();
    }
  });
}

template <class Number>
void decompose_lu(Arrays operands, Arrays results) {
  Eigen::PartialPivLU<Matrix<Number>> lu;
  for_each_matrix<Number>(operands, results, [&](const Matrices<Number>& in, Matrices<Number>& out) {
    out[3].setOnes();
    if (in[0].size() == 0) return;
    lu.compute(in[0]);
    out[0] = lu.matrixLU().template triangularView<Eigen::UnitLower>();
    out[1] = lu.matrixLU().template triangularView<Eigen::Upper>();
    for (int row = 0; row < lu.rows(); ++row) out[2](lu.permutationP().indices()[row], 0) = row;
    out[3].setConstant(static_cast<double>(lu.permutationP().determinant()));
  });
}

template <class Number>
void order_pivots(Arrays operands, Arrays results) {
  Eigen::PartialPivLU<Matrix<Number>> partial;
  Eigen::FullPivLU<Matrix<Number>> full;
  for_each_matrix<Number>(operands, results, [&](const Matrices<Number>& in, Matrices<Number>& out) {
    const auto write = [&](const auto& lu, const auto& columns) {
      for (int index = 0; index < lu.rows(); ++index) {
        out[0](lu.permutationP().indices()[index], 0) = index;
        out[1](index, 0) = columns.indices()[index];
      }
      out[2] = lu.matrixLU().diagonal();
      out[3].setConstant(static_cast<double>(lu.permutationP().determinant() * columns.determinant()));
    };
    // Choosing the columns too is several times slower, and only a matrix that may be singular needs it.
    const auto sizes = partial.compute(in[0]).matrixLU().diagonal().cwiseAbs();
    if (!in[0].allFinite() || sizes.minCoeff() > 1e-6 * sizes.maxCoeff()) {
      Eigen::PermutationMatrix<Eigen::Dynamic> unchanged(in[0].cols());
      unchanged.setIdentity();
      return write(partial, unchanged);
    }
    full.compute(in[0]);
    write(full, full.permutationQ());
  });
}

template <class Number>
void decompose_cholesky(Arrays operands, Arrays results) {
  Eigen::LLT<Matrix<Number>> cholesky;
  for_each_matrix<Number>(operands, results, [&](const Matrices<Number>& in, Matrices<Number>& out) {
    if (in[0].size() == 0) return;
    out[0] = cholesky.compute(in[0]).matrixL();
    if (cholesky.info() != Eigen::Success || out[0].hasNaN()) out[0] *= kNaN;
  });
}

template <class Number>
void decompose_qr(Arrays operands, Arrays results) {
  Eigen::HouseholderQR<Matrix<Number>> qr;
  for_each_matrix<Number>(operands, results, [&](const Matrices<Number>& in, Matrices<Number>& out) {
    out[0].setIdentity();
    if (in[0].size() == 0) return;
    // A reflection squares its column. A power of two brings that into range without rounding.
    const double largest = in[0].cwiseAbs().maxCoeff();
    const double scale = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest)) : 1;
    qr.compute(in[0] * (1 / scale));
    out[0].applyOnTheLeft(qr.householderQ());
    out[1] = qr.matrixQR().topRows(out[1].rows()).template triangularView<Eigen::Upper>();
    out[1] *= scale;
  });
}

void run(MatrixKernel on_reals, MatrixKernel on_complex, Arrays operands, Arrays results) {
  (is_complex(operands[0].spec.dtype) ? on_complex : on_reals)(operands, results);
}

template <Eigen::UpLoType Triangle, bool IsGuarded>
void run_substitution(Arrays operands, Arrays results) {
  run(substitute<double, Triangle, IsGuarded>, substitute<Complex, Triangle, IsGuarded>, operands, results);
}

}  // namespace

void factor_lu(Arrays operands, Arrays results) { run(decompose_lu<double>, decompose_lu<Complex>, operands, results); }
void factor_cholesky(Arrays operands, Arrays results) {
  run(decompose_cholesky<double>, decompose_cholesky<Complex>, operands, results);
}
void factor_qr(Arrays operands, Arrays results) { run(decompose_qr<double>, decompose_qr<Complex>, operands, results); }

void find_pivots(Arrays operands, Arrays results) {
  run(order_pivots<double>, order_pivots<Complex>, operands, results);
}

void substitute_lower(Arrays operands, Arrays results) { run_substitution<Eigen::Lower, false>(operands, results); }
void substitute_upper(Arrays operands, Arrays results) { run_substitution<Eigen::Upper, false>(operands, results); }
void substitute_lower_guarded(Arrays operands, Arrays results) {
  run_substitution<Eigen::Lower, true>(operands, results);
}
void substitute_upper_guarded(Arrays operands, Arrays results) {
  run_substitution<Eigen::Upper, true>(operands, results);
}

}  // namespace weft::detail
