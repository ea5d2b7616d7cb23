// What -ffast-math would break if it reached the library. Only bools come back to this file, which has that flag.

#include <iostream>
#include <weft/weft.hpp>

using namespace weft;

int main() {
  const auto facts = [](const Tensor& x) {
    const Tensor huge = make_complex(exp(x + 80), exp(x + 80));
    return stack({all(isnan(log(-x))), all(isinf(x / (x - x))), all(isnan(maximum(sqrt(-x), x))),
                  all(abs(exp(log(x)) - x) < 1e-6), all(abs(huge / huge - 1) < 1e-6),
                  all((x / (x - x)).to(DType::i32) == 2147483647), all(sqrt(-x).to(DType::i32) == 0)});
  };
  const Tensor x = linspace(1, 2, 100);
  const Tensor results = stack({facts(x), jit(facts)(x)});
  std::cout << results << '\n';
  return all(results).item<bool>() ? 0 : 1;
}
