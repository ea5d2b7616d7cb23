// Weft's side of the table of ensembles: one small simulation, run for many examples at once by `vmap`.
//
// Usage: weft_bench_ensembles DEVICE EXAMPLES FOLDER. For each ensemble it saves the inputs and the result in the
// folder, and prints the seconds of the first call and of a later one. ensembles.py has the same simulations.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "programs/arm.hpp"

namespace {

using namespace weft;
using In = const Tensor&;
using Inputs = std::vector<Tensor>;

Tensor lotka_volterra(In y, In p) {
  return stack({p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]});
}

Tensor adaptive_loss(In p, In start) {
  const auto f = [&](In /*t*/, In y) { return lotka_volterra(y, p); };
  return sum(square(ode::solve(f, start, linspace(0, 10, 11, DType::f64), {.rtol = 1e-6, .atol = 1e-6})));
}

Tensor fixed_loss(In p, In start) {
  const auto f = [&](In /*t*/, In y) { return lotka_volterra(y, p); };
  return sum(square(ode::rk4(f, start, linspace(0, 10, 11, DType::f64), {.substeps = 10})));
}

/// Solves Kepler's equation by Newton's method.
Tensor eccentric_anomaly(In mean_anomaly, In eccentricity) {
  const auto residual = [&](In x) { return x - eccentricity * sin(x) - mean_anomaly; };
  return while_loop([&](In x) { return abs(residual(x)) > 1e-12; },
                    [&](In x) { return x - residual(x) / (1 - eccentricity * cos(x)); }, mean_anomaly);
}

Tensor arms(const Inputs& in) {
  const programs::arm::Arm arm{in[0], in[1], in[2], in[3], in[4]};
  return vmap(programs::arm::torques, {.in = {std::nullopt, 0, 0, 0}})(arm, in[5], in[6], in[7]);
}

/// The gradient of the mean over the examples, in parameters that they share.
auto shared_gradient(Tensor (*loss)(In, In)) {
  return [loss](const Inputs& in) {
    return grad([&](In p) { return mean(vmap(loss, {.in = {std::nullopt, 0}})(p, in[1])); })(in[0]);
  };
}

struct Ensemble {
  const char* name;
  std::function<Tensor(const Inputs&)> function;
  Inputs inputs;
};

std::vector<Ensemble> ensembles(std::int64_t examples) {
  programs::Random random;
  const auto uniform = [&](const Shape& shape, double low, double high) {
    return tensor(random.numbers(shape.elements(), low, high), shape);
  };
  const auto [frame, offset, centre, inertia, mass] = programs::arm::make_arm(random);
  const Shape joints{examples, programs::arm::kLinks};
  const Tensor rates = tensor({1.5, 1.0, 1.0, 3.0});
  const Tensor own_rates = rates * uniform({examples, 4}, 0.8, 1.2);
  const Tensor starts = uniform({examples, 2}, 0.8, 1.2);
  return {
      {"arms",
       arms,
       {frame, offset, centre, inertia, mass, uniform(joints, -2, 2), uniform(joints, -1, 1), uniform(joints, -1, 1)}},
      {"newton",
       [](const Inputs& in) { return vmap(eccentric_anomaly)(in[0], in[1]); },
       {uniform({examples}, 0, 3), uniform({examples}, 0, 0.7)}},
      {"solves", [](const Inputs& in) { return vmap(adaptive_loss)(in[0], in[1]); }, {own_rates, starts}},
      {"solve_gradients",
       [](const Inputs& in) { return vmap(grad(adaptive_loss))(in[0], in[1]); },
       {own_rates, starts}},
      {"solves_shared_gradient", shared_gradient(adaptive_loss), {rates, starts}},
      {"rk4_shared_gradient", shared_gradient(fixed_loss), {rates, starts}}};
}

double seconds_per_call(const auto& call, Device device, int count) {
  const auto start = std::chrono::steady_clock::now();
  for (int made = 0; made < count; ++made) call();
  synchronize(device);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    fmt::print(stderr, "Usage: weft_bench_ensembles DEVICE EXAMPLES FOLDER\n");
    return 1;
  }
  const Device device = Device::parse(argv[1]);
  for (const auto& [name, function, inputs] : ensembles(std::atoll(argv[2]))) {
    const auto call = [compiled = jit(function), placed = to_device(inputs, device)] { return compiled(placed); };
    const double first = seconds_per_call(call, device, 1);
    const int count = 1 + static_cast<int>(0.03 / seconds_per_call(call, device, 1));
    std::array<double, 5> seconds{};
    for (double& turn : seconds) turn = seconds_per_call(call, device, count);
    std::ranges::sort(seconds);
    io::save(std::filesystem::path(argv[3]) / fmt::format("{}.safetensors", name), std::pair{inputs, call()});
    fmt::print("{} {} {}\n", name, first, seconds[seconds.size() / 2]);
  }
}
