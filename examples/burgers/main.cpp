// Solves Burgers' equation, u_t + u u_x = nu u_xx with u(0, x) = -sin(pi x) and u(t, -1) = u(t, 1) = 0, by a
// physics-informed network: Adam, and then NLopt's L-BFGS. The exact solution only judges the result.
//
// Usage: burgers [CSV]

#include <nlopt.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <numbers>

#include <weft/weft.hpp>

using namespace weft;
using std::numbers::pi;

namespace {

constexpr double kViscosity = 0.01 / pi;
constexpr std::int64_t kPoints = 10'000;

nn::Layer make_network() {
  const nn::DenseOptions glorot{.init_weight = nn::init::glorot_normal, .init_bias = nn::init::zeros};
  std::vector<nn::Layer> layers{nn::Dense(2, 20, tanh, glorot)};
  layers.insert(layers.end(), 7, nn::Dense(20, 20, tanh, glorot));
  layers.push_back(nn::Dense(20, 1, glorot));
  return nn::Chain(layers);
}

/// u at columns of t and x. It meets the initial and boundary conditions whatever the network gives.
Tensor solution(const nn::Layer& network, const Tree& params, const Tensor& t, const Tensor& x) {
  return t * (1 - x * x) * network(concat({2 * t - 1, x}, 1), params, {}).first - sin(pi * x);
}

/// The mean square of u_t + u u_x - nu u_xx.
Tensor residual_loss(const nn::Layer& network, const Tree& params, const Tree& points) {
  const Tensor t = points.at("t");
  const Tensor x = points.at("x");
  // Along this parabola u has the slope u_x and the curvature u_xx - u_t / nu, so u_t needs no pass of its own.
  const auto along = [&](const Tensor& y) {
    return solution(network, params, t - square(y - x) / (2 * kViscosity), y);
  };
  const auto with_slope = [&](const Tensor& y) { return jvp(along, y, ones_like(y)); };
  const auto [values, slopes] = jvp(with_slope, x, ones_like(x));
  const auto& [u, u_x] = values;
  return mean(points.at("weight") * square(u * u_x - kViscosity * slopes.second));
}

/// A shuffled golden-ratio lattice, crowded towards x = 0, where the initial wave is steepest and so must break. The
/// weights undo the crowding.
Tree collocation_points(const Tensor& key) {
  const Tensor index = argsort(random::uniform(key, {kPoints, 1}), 0).to(DType::f64);
  const Tensor turns = index * std::numbers::phi;
  const Tensor s = 2 * (turns - floor(turns)) - 1;
  return {{"t", (index + 0.5) / kPoints}, {"x", 0.1 * s + 0.9 * s * s * s}, {"weight", 0.1 + 2.7 * s * s}};
}

Tree train_by_adam(const nn::Layer& network, const Tree& start, const Tree& points) {
  constexpr std::int64_t kSteps = 20'000;
  constexpr std::int64_t kBatch = 250;
  const auto objective = [](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    return std::tuple{residual_loss(model, params, batch), state, Tree{}};
  };
  Trainer trainer(network, start, {}, optim::Adam{.lr = optim::CosineDecay{.start = 3e-3, .steps = kSteps}}, objective);
  for (std::int64_t step = 0; step < kSteps; ++step) {
    const std::int64_t first = step * kBatch % kPoints;
    trainer.step(tree_map([&](const Tensor& column) { return slice(column, 0, first, first + kBatch); }, points));
  }
  return trainer.params();
}

/// From the flat parameters to (loss, gradient).
using FlatObjective = std::function<std::pair<Tensor, Tensor>(const Tensor&)>;

double evaluate(unsigned size, const double* point, double* gradient, void* objective) {
  const auto [loss, slopes] = (*static_cast<FlatObjective*>(objective))(view(point, {size}));
  if (gradient != nullptr) slopes.copy_to(std::span(gradient, size));
  return loss.item<double>();
}

Tree train_by_lbfgs(const nn::Layer& network, const Tree& start, const Tree& points) {
  const auto [flat, rebuild] = destructure(start);
  const auto step = jit(value_and_grad([&, &rebuild = rebuild](const Tensor& at, const Tree& batch) {
    return residual_loss(network, rebuild(at), batch);
  }));
  FlatObjective objective = [&](const Tensor& at) { return step(at, points); };

  std::vector<double> point = flat.to_vector<double>();
  const std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> solver(nlopt_create(NLOPT_LD_LBFGS, point.size()),
                                                                 nlopt_destroy);
  nlopt_set_min_objective(solver.get(), evaluate, &objective);
  nlopt_set_vector_storage(solver.get(), 200);
  nlopt_set_maxeval(solver.get(), 3000);
  double loss = 0;
  const nlopt_result result = nlopt_optimize(solver.get(), point.data(), &loss);
  std::cout << "L-BFGS: " << nlopt_result_to_string(result) << " after " << nlopt_get_numevals(solver.get())
            << " evaluations\n";
  return rebuild(tensor(point));
}

/// By the Cole-Hopf transform, u(t, x) is the mean of u(0, y) under the weight
/// exp(-cos(pi y) / (2 pi nu) - (x - y)^2 / (4 nu t)). That is smooth and dies away, so the trapezoid rule converges
/// geometrically.
Tensor exact_solution(double t, const Tensor& x) {
  const Tensor z = linspace(-12, 12, 481, DType::f64);
  const Tensor y = x - std::sqrt(4 * kViscosity * t) * z;
  return -sum(softmax(-cos(pi * y) / (2 * pi * kViscosity) - z * z) * sin(pi * y), 1, {.keepdims = true});
}

/// Rows of (t, x, exact, predicted), for 256 positions at each of 100 times.
Tensor compare_on_grid(const nn::Layer& network, const Tree& params) {
  const Tensor x = reshape(linspace(-1, 1, 256, DType::f64), {-1, 1});
  std::vector<Tensor> blocks;
  for (int step = 0; step < 100; ++step) {
    const Tensor t = full_like(x, step / 100.0);
    blocks.push_back(concat({t, x, exact_solution(step / 100.0, x), solution(network, params, t, x)}, 1));
  }
  return concat(blocks);
}

bool write_csv(const char* path, const Tensor& table) {
  std::ofstream file(path);
  file.precision(10);
  file << "t,x,exact,predicted\n";
  int written = 0;
  for (const double value : table.to_vector<double>()) file << value << (++written % 4 == 0 ? '\n' : ',');
  return file.flush().good();
}

}  // namespace

int main(int argc, char** argv) {
  const auto [network_key, points_key] = random::split<2>(random::key(0));
  const nn::Layer network = make_network();
  const Tree points = collocation_points(points_key);
  const auto report = [&](const char* stage, const Tree& params) {
    std::cout << "mean squared residual after " << stage << ": "
              << residual_loss(network, params, points).item<double>() << '\n';
  };
  // Adam does well in float32, whose rounding would end L-BFGS's line searches early.
  const Tree start = nn::setup(network_key, network).params;
  const Tree rough = cast(train_by_adam(network, start, cast(points, DType::f32)), DType::f64);
  report("Adam", rough);
  const Tree fitted = train_by_lbfgs(network, rough, points);
  report("L-BFGS", fitted);

  const Tensor table = compare_on_grid(network, fitted);
  const Tensor exact = transpose(table)[2];
  const auto error = (linalg::vector_norm(transpose(table)[3] - exact) / linalg::vector_norm(exact)).item<double>();
  std::cout << "relative L2 error: " << error << ", where Raissi, Perdikaris and Karniadakis report 6.7e-4\n";
  if (argc > 1 && !write_csv(argv[1], table)) {
    std::cerr << "Could not write " << argv[1] << ".\n";
    return 1;
  }
  return error <= 2e-3 ? 0 : 1;
}
