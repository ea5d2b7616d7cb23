// Trains a classifier by Newton's method. Each step solves H step = -gradient by conjugate gradients, which need only
// products with the Hessian H. `hvp` gives those without ever forming it.

#include <iostream>

#include <weft/weft.hpp>

using namespace weft;

namespace {

struct Search {
  Tensor solution, residual, direction;
  WEFT_FIELDS(solution, residual, direction)
};

/// The x with times(x) = b, to a residual of `tolerance`. `times` must be symmetric and positive definite.
Tensor conjugate_gradients(const auto& times, const Tensor& b, const Tensor& tolerance) {
  const auto goes_on = [&](const Search& search) { return linalg::norm(search.residual) > tolerance; };
  const auto improve = [&](const Search& search) {
    const Tensor bent = times(search.direction);
    const Tensor before = squared_norm(search.residual);
    const Tensor length = before / vecdot(search.direction, bent);
    const Tensor residual = search.residual - length * bent;
    return Search{search.solution + length * search.direction, residual,
                  residual + squared_norm(residual) / before * search.direction};
  };
  return while_loop(goes_on, improve, Search{zeros_like(b), b, b}).solution;
}

}  // namespace

int main() {
  const auto [data_key, truth_key, label_key, model_key] = random::split<4>(random::key(0));
  const Tensor x = random::normal(data_key, {2000, 20}, DType::f64);
  const Tensor labels = random::categorical(label_key, matmul(x, random::normal(truth_key, {20, 5}, DType::f64)));

  const nn::Dense model(20, 5);
  auto [flat, rebuild] = destructure(nn::setup(model_key, model, {.dtype = DType::f64}).params);
  const auto loss = [&, &rebuild = rebuild](const Tensor& weights) {
    return nn::cross_entropy(model(x, rebuild(weights), {}).first, labels) + 1e-3 * squared_norm(weights);
  };

  // The whole step, with its inner loop, is one compiled function.
  const auto newton_step = jit([&](const Tensor& weights) {
    const Tensor slope = grad(loss)(weights);
    const Tensor size = linalg::norm(slope);
    const auto times_hessian = [&](const Tensor& v) { return hvp(loss, weights, v); };
    // Solving ever more exactly near the optimum is what makes the error square at each step.
    return weights + conjugate_gradients(times_hessian, -slope, minimum(size, 0.1) * size);
  });

  for (int step = 0; step < 20; ++step) {
    const auto [value, slope] = value_and_grad(loss)(flat);
    const auto size = linalg::norm(slope).item<double>();
    std::cout << "step " << step << ": loss " << value.item<double>() << ", gradient norm " << size << '\n';
    if (size < 1e-10) return 0;
    flat = newton_step(flat);
  }
  std::cerr << "Newton's method did not converge.\n";
  return 1;
}
