#include "portable/routines.hpp"

#include "core/fail.hpp"
#include "portable/algorithms.hpp"
#include "transform/trace.hpp"
#include "weft/transform/vmap.hpp"

namespace weft::detail::portable {

namespace {

/// On one matrix for each operand.
Leaves of_matrices(const HostDefinition& host, const Leaves& in) {
  const std::string& name = host.name;
  const auto [first, second] = host.routine->settings;
  const auto width = [&] { return host.results[name == "linalg::qr" ? 0 : 1].shape.back(); };
  if (name == "linalg::cholesky") return {cholesky_factor(in[0])};
  if (name == "linalg::lu_factor") return lu_factors(in[0]);
  if (name == "linalg::det") return pivots(in[0]);
  const auto side = static_cast<RightSide>(first);
  if (name == "linalg::solve_triangular") return {solution({static_cast<Substitution::Factors>(second), side}, in)};
  if (name == "linalg::solve_tridiagonal") return {tridiagonal_solution(in, side)};
  if (name == "linalg::qr") return qr_factors(in[0], width());
  if (name == "linalg::eigh") return hermitian_eigenpairs(in[0]);
  if (name == "linalg::eig") return eigenpairs(in[0]);
  if (name == "linalg::svd") return singular_triples(in[0], width());
  fail("This is a fault in Weft: {} has no form in ordinary ops.", name);
}

Leaves of_stacks(const HostDefinition& host, Leaves operands) {
  const Shape& shape = host.results[0].shape;
  const Shape batch = splice(shape, shape.rank() - 2, 2, {});
  const bool is_single = batch.elements() == 1;
  for (Tensor& x : operands) {
    const Shape matrix{x.size(-2), x.size(-1)};
    x = reshape(broadcast_to(x, splice(batch, batch.rank(), 0, matrix)),
                is_single ? matrix : splice(matrix, 0, 0, {batch.elements()}));
  }
  const auto each = [&](const Leaves& in) { return of_matrices(host, in); };
  return is_single ? each(operands) : vmap(each)(operands);
}

}  // namespace

Leaves in_ordinary_ops(const HostDefinition& host, const Leaves& operands) {
  const auto& [prepare, expand, has_optional_results, own_axes, settings] = *host.routine;  // NOLINT(*-optional-access)
  if (const auto formula = expand ? expand({specs_of(operands), host.results}) : std::nullopt)
    return replay(*formula, operands);
  const Tensor& x = operands[0];
  const Spec& first = host.results[0];
  Leaves results;
  if (x.size() == 0 || first.shape.elements() == 0) {
    // Of an empty matrix, only an identity and a sign are left.
    for (const auto& [shape, dtype, device] : host.results) {
      const bool is_empty = shape.elements() == 0;
      results.push_back(is_empty ? zeros(shape, dtype)
                                 : broadcast_to(eye(shape[-2], shape[-1], {.dtype = dtype}), shape));
    }
    return results;
  }
  if (host.name == "sort")
    return {slice(sorted_order(x, {settings[0] != 0, settings[1] != 0}), -1, 0, first.shape.back())};
  if (host.name.starts_with("fft::")) {
    const Tensor lines = moveaxis(host.name == "fft::irfft" ? whole_spectrum(x, first.shape.back()) : x, -own_axes, -1);
    const Tensor y = moveaxis(fourier_sums(lines, host.name.starts_with("fft::i")), -1, -own_axes);
    return {slice(is_complex(first.dtype) ? y : real(y), -1, 0, first.shape.back()) * settings[0]};
  }
  results = of_stacks(host, operands);
  for (std::size_t index = 0; const Spec& spec : host.results) {
    Tensor& y = results[index++];
    y = spec.shape.elements() == 0 ? zeros(spec.shape, spec.dtype) : reshape(y, spec.shape).to(spec.dtype);
  }
  return results;
}

}  // namespace weft::detail::portable
