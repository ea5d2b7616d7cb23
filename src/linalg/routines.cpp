#include "linalg/routines.hpp"

#include "linalg/dense/kernel.hpp"
#include "linalg/matrices.hpp"
#include "linalg/small/orthogonal.hpp"
#include "linalg/small/routine.hpp"
#include "tensor/compound.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// A sweep's code grows with the cube of the size, and is longer than that of a whole elimination.
constexpr int kMostRowsForJacobi = 6;

template <class Formula>
Routine routine_from(Formula formula, const std::function<RoutineKernel(const RoutineSpecs&)>& large,
                     int most_rows = small::kMostRows) {
  const auto prepare = [=](const RoutineSpecs& specs) {
    return small::suits_formula(specs, most_rows) ? small::kernel_of(specs, formula) : large(specs);
  };
  const auto expand = [=](const RoutineSpecs& specs) -> std::optional<Program> {
    if (!small::suits_formula(specs, most_rows)) return std::nullopt;
    return small::expansion_of(specs, formula);
  };
  return {prepare, expand};
}

Spec matrices_like(const Tensor& a, std::int64_t rows, std::int64_t columns, std::optional<DType> dtype = {}) {
  return {with_matrices(a, rows, columns), dtype.value_or(a.dtype())};
}

std::vector<Tensor> decompose(std::string_view name, Routine routine, const Tensor& a, std::vector<Spec> results) {
  routine.has_optional_results = true;
  std::vector<Tensor> found = apply_routine(name, std::move(routine), {a}, std::move(results));
  found[0] = squeeze(found[0], -2);
  return found;
}

}  // namespace

Tensor find_cholesky(const Tensor& a) {
  return apply_routine("linalg::cholesky", routine_from(small::CholeskyFormula(), dense::cholesky_kernel), {a},
                       {a.spec()})[0];
}

Lu Lu::of(const Tensor& a) {
  const DType real = real_dtype(a.dtype());
  const std::vector<Tensor> parts =
      apply_routine("linalg::lu_factor", routine_from(small::LuFormula(), dense::lu_kernel), {a},
                    {a.spec(), matrices_like(a, 1, a.size(-1), real), matrices_like(a, 1, 1, real)});
  return {parts[0], parts[1], squeeze(parts[2], {-2, -1})};
}

std::vector<Tensor> find_pivots(const Tensor& a) {
  const Spec order = matrices_like(a, a.size(-1), 1, DType::i64);
  return apply_routine("linalg::det", {dense::pivots_kernel}, {a},
                       {order, order, matrices_like(a, a.size(-1), 1), matrices_like(a, 1, 1)});
}

Tensor find_solution(Substitution how, std::vector<Tensor> operands) {
  const auto large = [how](const RoutineSpecs& specs) { return dense::substitution_kernel(specs, how); };
  const Spec result = operands[1].spec();
  Routine routine = routine_from(small::SubstitutionFormula{how}, large);
  routine.settings = {static_cast<double>(how.side), static_cast<double>(how.factors)};
  return apply_routine("linalg::solve_triangular", std::move(routine), std::move(operands), {result})[0];
}

Tensor find_tridiagonal_solution(const Tensor& lower, const Tensor& main, const Tensor& upper, const Tensor& b,
                                 RightSide side) {
  const auto prepare = [side](const RoutineSpecs& specs) { return dense::tridiagonal_kernel(specs, side); };
  return apply_routine("linalg::solve_tridiagonal", {.prepare = prepare, .settings = {static_cast<double>(side)}},
                       {lower, main, upper, b}, {b.spec()})[0];
}

std::vector<Tensor> find_qr(const Tensor& a, std::int64_t width) {
  return apply_routine("linalg::qr", routine_from(small::QrFormula(), dense::qr_kernel), {a},
                       {matrices_like(a, a.size(-2), width), matrices_like(a, width, a.size(-1))});
}

std::vector<Tensor> find_eigh(const Tensor& a, Vectors vectors) {
  const std::int64_t n = a.size(-1);
  return decompose(
      "linalg::eigh", routine_from(small::EighFormula(), dense::eigh_kernel, kMostRowsForJacobi), a,
      {matrices_like(a, 1, n, real_dtype(a.dtype())), matrices_like(a, n, vectors == Vectors::none ? 0 : n)});
}

std::vector<Tensor> find_eig(const Tensor& a, Vectors vectors) {
  const std::int64_t n = a.size(-1);
  return decompose("linalg::eig", {dense::eig_kernel}, a,
                   {matrices_like(a, 1, n), matrices_like(a, n, vectors == Vectors::none ? 0 : n)});
}

std::vector<Tensor> find_svd(const Tensor& a, Vectors vectors) {
  const std::int64_t m = a.size(-2);
  const std::int64_t n = a.size(-1);
  const std::int64_t count = vectors == Vectors::none ? 0 : n;
  return decompose("linalg::svd", routine_from(small::SvdFormula(), dense::svd_kernel, kMostRowsForJacobi), a,
                   {matrices_like(a, 1, n, real_dtype(a.dtype())),
                    matrices_like(a, m, vectors == Vectors::all ? m : count), matrices_like(a, n, count)});
}

}  // namespace weft::detail
