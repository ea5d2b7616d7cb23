// Exports the functions that derivatives.py also writes in CasADi's symbols.
//
// Usage: weft_casadi_cases FOLDER

#include "weft/export.hpp"

int main(int argc, char** argv) {
  using namespace weft;
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  const auto doubles = [](const Shape& shape) { return placeholder(shape, DType::f64); };
  const auto matrices = [](const Tensor& a, const Tensor& x, const Tensor& /*unused*/) {
    return std::pair{sin(a) * x, sum(square(matmul(a, x)))};
  };
  export_casadi(folder + "/matrices.c", matrices, doubles({2, 3}), doubles({3}), doubles({}));
  const auto banded = [](const Tensor& x) { return x(Slice{1}) * exp(x(Slice{0, -1})); };
  export_casadi(folder + "/banded.c", banded, doubles({40}));
  export_casadi(folder + "/single.c", banded, placeholder({40}));
  const auto looped = [](const Tensor& x) {
    const Tensor y = for_loop(5, [&](const Tensor&, const Tensor& h) { return cos(h) * x; }, x);
    return linalg::solve(eye(2) + expand_dims(y, 1) * x, y);
  };
  export_casadi(folder + "/looped.c", looped, doubles({2}));
}
