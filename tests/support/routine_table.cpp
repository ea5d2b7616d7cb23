#include "support/routine_table.hpp"

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {

namespace {

using OfMatrix = std::function<Tensors(const Tensor&)>;

Tensor conjugated(const Tensor& a) { return conj(transpose(a)); }

Tensors in_real_parts(const Tensors& all) {
  Tensors parts;
  for (const Tensor& x : all) parts.push_back(is_complex(x.dtype()) ? stack({real(x), imag(x)}) : x);
  return parts;
}

/// The results do not depend on the signs that an algorithm happens to choose.
std::vector<std::pair<std::string, OfMatrix>> matrix_functions() {
  using namespace linalg;
  using A = const Tensor&;
  return {
      {"cholesky", [](A a) { return Tensors{cholesky(matmul(a, conjugated(a)) + eye(9)), cholesky(-abs(a))}; }},
      {"solve", [](A a) { return Tensors{solve(a, a[0] + 1), solve(a * 0, a), det(a), slogdet(a).logabsdet}; }},
      {"solve_gradient", [](A a) { return Tensors{grad([](A x) { return weighted_sum(inv(x)); })(a)}; }},
      {"solve_triangular", [](A a) { return Tensors{solve_triangular(a + 4 * eye(9), a, {.upper = true})}; }},
      {"tridiagonal",
       [](A a) { return Tensors{solve_tridiagonal(a[0][0](Slice{1}), a[0][1], a[0][2](Slice{1}), a[1])}; }},
      {"qr",
       [](A a) {
         const auto [q, r] = qr(slice(a, -1, 0, 7));
         return Tensors{q, r};
       }},
      {"eigh",
       [](A a) {
         const auto [values, vectors] = eigh(a + conjugated(a));
         return Tensors{values, abs(vectors), eigvalsh(a * 0 + 1)};
       }},
      {"svd",
       [](A a) {
         const auto [u, values, vh] = svd(slice(a, -1, 0, 7), {.full_matrices = true});
         return Tensors{values, matmul(slice(u, -1, 0, 7), vh), matmul(u, conjugated(u)), pinv(a[0] * 0 + a[0][0])};
       }},
      {"eig",
       [](A a) {
         const auto [values, vectors] = eig(a);
         const Tensor cycle = roll(eye(9), 1, 0) + a[0] * 0;
         const Tensor companion =
             concat({tensor<double>({-1e4, -35e6, -5e10, -24e12}, {1, 4}), eye(3, 4)}) + a[0][0][0] * 0;
         return Tensors{values, matmul(vectors * expand_dims(exp(values), -2), inv(vectors)), eigvals(cycle),
                        eigvals(companion) / 1000};
       }},
      {"fft", [](A a) { return Tensors{fft::fftn(a), fft::ifft(a, {.n = 67}), fft::fft(a[0], {.n = 2 * 11 * 13})}; }},
  };
}

std::vector<RoutineCase> make_routine_table() {
  std::vector<RoutineCase> table;
  const Tensors matrices{sample({2, 9, 9}, DType::f64, 1), sample({2, 9, 9}, DType::f64, 2)};
  for (const auto& [name, f] : matrix_functions()) {
    table.push_back({name, [f = f](const Tensors& in) { return in_real_parts(f(in[0])); }, {matrices[0]}});
    table.push_back({"complex_" + name,
                     [f = f](const Tensors& in) { return in_real_parts(f(make_complex(in[0], in[1]))); }, matrices});
  }
  const auto filtered = [](const Tensors& in) {
    const auto through = [&](std::int64_t n) { return fft::irfft(sin(fft::rfft(in[0], {.n = n}) / 30), {.n = n}); };
    const Tensor ends_unused = make_complex(in[0], where(remainder(arange(50), 49) == 0, kNaN, in[0]));
    return Tensors{through(64), through(45), through(1), fft::irfft(ends_unused)};
  };
  table.push_back({"rfft", filtered, {sample({3, 50})}});
  const auto ordered = [](const Tensors& in) {
    const Tensor x = where(in[0] > 1.7, kNaN, round(3 * in[0]));
    return Tensors{argsort(x), argsort(x, 0, {.descending = true}), sort(round(9 * in[0]).to(DType::i32)),
                   top_k(x, 5).values};
  };
  table.push_back({"sort", ordered, {sample({3, 37})}});
  return table;
}

}  // namespace

const std::vector<RoutineCase>& routine_table() {
  static const std::vector<RoutineCase> kTable = make_routine_table();
  return kTable;
}

}  // namespace weft::test
