// Fits an autoencoder whose decoder is its encoder, transposed, with NLopt's L-BFGS. NLopt sees one vector of doubles,
// which holds the shared matrix once.

#include <nlopt.h>

#include <iostream>

#include <weft/weft.hpp>

using namespace weft;

namespace {

constexpr DType kDouble = DType::f64;

struct Autoencoder {
  Tensor encoder, decoder, centre;
  WEFT_FIELDS(encoder, decoder, centre)

  Tensor operator()(const Tensor& x) const { return matmul(matmul(x - centre, encoder), transpose(decoder)) + centre; }
};

/// From the flat parameters to (loss, gradient).
using Objective = std::function<std::pair<Tensor, Tensor>(const Tensor&)>;

double evaluate(unsigned size, const double* point, double* gradient, void* objective) {
  const auto [loss, slopes] = (*static_cast<Objective*>(objective))(tensor(std::span(point, size)));
  if (gradient != nullptr) slopes.copy_to(std::span(gradient, size));
  return loss.item<double>();
}

Tensor minimise(Objective objective, const Tensor& start) {
  std::vector<double> point = start.to_vector<double>();
  const std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> solver(nlopt_create(NLOPT_LD_LBFGS, point.size()),
                                                                 nlopt_destroy);
  nlopt_set_min_objective(solver.get(), evaluate, &objective);
  nlopt_set_ftol_rel(solver.get(), 1e-12);
  double loss = 0;
  const nlopt_result result = nlopt_optimize(solver.get(), point.data(), &loss);
  std::cout << "L-BFGS: " << nlopt_result_to_string(result) << " after " << nlopt_get_numevals(solver.get())
            << " evaluations\n";
  return tensor(point);
}

}  // namespace

int main() {
  // Points on a 3-dimensional plane in 12 dimensions, with a little noise.
  constexpr double kNoise = 0.01;
  const auto [code_key, plane_key, noise_key, start_key] = random::split<4>(random::key(0));
  const Tensor plane = matmul(random::normal(code_key, {500, 3}, kDouble), random::normal(plane_key, {3, 12}, kDouble));
  const Tensor data = plane + 2 + kNoise * random::normal(noise_key, {500, 12}, kDouble);

  const Tensor shared = tied(0.1 * random::normal(start_key, {12, 3}, kDouble));
  const auto [start, rebuild] = destructure(Autoencoder{shared, shared, zeros({12}, kDouble)});
  std::cout << rebuild << '\n';

  const auto loss = [&data, &rebuild = rebuild](const Tensor& flat) { return nn::mse(rebuild(data, flat), data); };
  const Tensor best = minimise(jit(value_and_grad(loss)), start);

  // What no model of this kind can explain is the noise in the other 9 dimensions.
  const double floor = kNoise * kNoise * 9 / 12;
  const auto reached = loss(best).item<double>();
  std::cout << "loss: " << loss(start).item<double>() << " -> " << reached << ", where noise leaves about " << floor
            << '\n';
  const Autoencoder fitted = rebuild(best);
  return reached < 1.1 * floor && are_tied(fitted.encoder, fitted.decoder) ? 0 : 1;
}
