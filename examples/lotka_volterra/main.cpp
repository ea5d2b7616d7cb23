// Prey x and predators y follow x' = 1.3 x - 0.9 x y and y' = 0.8 x y - 1.8 y. The model knows only the linear terms. A
// network learns the rest from short, noisy runs, by gradients through `ode::solve`. Then SUNDIALS CVODE makes a long
// forecast from a new start, and calls the compiled model and its Jacobian on its own memory.
//
// Usage: lotka_volterra [FILE.csv]

#include <fstream>
#include <iostream>

#include <weft/weft.hpp>

#include "cvode.hpp"

using namespace weft;

namespace {

constexpr DType kDouble = DType::f64;
constexpr double kWindow = 1, kHorizon = 20, kNoise = 0.01;

// States have (x, y) on their last axis.
Tensor known_terms(const Tensor& u) { return u * tensor<double>({1.3, -1.8}); }
Tensor encounters(const Tensor& u) { return prod(u, -1, {.keepdims = true}); }
Tensor missing_terms(const Tensor& u) { return encounters(u) * tensor<double>({-0.9, 0.8}); }

Tensor true_path(const Tensor& start, const Tensor& times) {
  const auto slope = [](const Tensor& /*t*/, const Tensor& u) { return known_terms(u) + missing_terms(u); };
  return ode::solve(slope, start, times, {.rtol = 1e-11, .atol = 1e-11});
}

struct Model {
  nn::Chain network{nn::Dense(2, 16, silu), nn::Dense(16, 16, silu), nn::Dense(16, 2)};

  Tensor learned_terms(const Tree& params, const Tensor& u) const { return 4 * network(u / 2 - 1, params, {}).first; }
  Tensor operator()(const Tree& params, const Tensor& u) const { return known_terms(u) + learned_terms(params, u); }
};

Tree train(const Model& model) {
  constexpr int kRuns = 128, kSteps = 6000;
  const auto [start_key, noise_key, init_key] = random::split<3>(random::key(0));
  const Tensor times = linspace(0, kWindow, 11, kDouble);
  const Tensor starts = 0.2 + 4.3 * random::uniform(start_key, {kRuns, 2}, kDouble);
  const Tensor exact = true_path(starts, times);
  const Tensor observed = exact + kNoise * random::normal(noise_key, exact.shape(), kDouble);

  const auto loss = [&](const Tree& params) {
    const auto slope = [&](const Tensor& /*t*/, const Tensor& u) { return model(params, u); };
    return nn::mse(ode::solve(slope, starts, times, {.rtol = 1e-5, .atol = 1e-5}), observed);
  };
  const auto step = jit([&](const optim::State& moments, const Tree& params) {
    return optim::update(moments, params, grad(loss)(params));
  });
  Tree params = nn::setup(init_key, model.network, {.dtype = kDouble}).params;
  optim::State moments = optim::setup(optim::Adam{.lr = optim::CosineDecay{.start = 0.02, .steps = kSteps}}, params);
  for (int count = 0; count < kSteps; ++count) std::tie(moments, params) = step(moments, params);
  std::cout << "misfit to the data: " << sqrt(loss(params)).item<double>() << ", with noise of " << kNoise << '\n';
  return params;
}

Trajectory forecast(const Model& model, const Tree& params, const Tensor& start, const Tensor& times) {
  const auto by_columns = [&](const Tree& weights, const Tensor& u) {
    return transpose(jacobian([&](const Tensor& at) { return model(weights, at); })(u));
  };
  const auto callback = [&](const auto& f) {
    return [compiled = compile(f, params, placeholder({2}, kDouble))](auto y, auto out) mutable {
      return compiled.run({y}, {out}).ok();
    };
  };
  return run_cvode({callback(model), callback(by_columns)}, start.to_vector<double>(), times.to_vector<double>());
}

double relative_error(const Tensor& found, const Tensor& exact) {
  return sqrt(sum(square(found - exact)) / sum(square(exact))).item<double>();
}

bool write_csv(const char* path, const Tensor& table) {
  std::ofstream file(path);
  file << "t,x_true,y_true,x_cvode,y_cvode,x_term_true,y_term_true,x_term_learned,y_term_learned\n";
  std::int64_t written = 0;
  for (const double value : table.to_vector<double>()) file << value << (++written % table.shape()[1] ? ',' : '\n');
  if (!file.flush()) std::cerr << "Cannot write " << path << '\n';
  return file.good();
}

}  // namespace

int main(int argc, char** argv) {
  const Model model;
  const Tree params = train(model);

  const Tensor start = tensor<double>({1, 1});
  const Tensor times = linspace(0, kHorizon, 401, kDouble);
  const Tensor truth = true_path(start, times);
  const Tensor learned = model.learned_terms(params, truth);
  const double term_error = relative_error(learned, missing_terms(truth));
  const Tensor rates = sum(learned * encounters(truth), 0) / sum(square(encounters(truth)));
  std::cout << "learned terms: relative error " << term_error << ", nearest to " << rates[0].item<double>()
            << " xy and " << rates[1].item<double>() << " xy\n";

  const Trajectory run = forecast(model, params, start, times);
  const Tensor path = tensor(run.states, truth.shape());
  const double path_error = relative_error(path, truth);
  std::cout << "CVODE to t = " << kHorizon << ", after training to t = " << kWindow << ": relative error " << path_error
            << "\nCVODE took " << run.steps << " steps, " << run.jacobians << " Jacobians from Weft and "
            << run.differences << " finite differences\n";

  if (argc > 1 && !write_csv(argv[1], concat({expand_dims(times, 1), truth, path, missing_terms(truth), learned}, 1))) {
    return 1;
  }
  return term_error < 0.01 && path_error < 0.05 && run.jacobians > 0 && run.differences == 0 ? 0 : 1;
}
