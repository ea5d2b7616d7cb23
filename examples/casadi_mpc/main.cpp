// Learns one step of a cart-pole's motion, and exports it for CasADi. mpc.py then plans through it.
//
// Usage: casadi_mpc FOLDER

#include <iostream>

#include <weft/export.hpp>

using namespace weft;

namespace {

constexpr double kSeconds = 0.05;

/// A point is (position, angle, speed, angular speed, force), on the last axis. The angle is 0 when upright.
Tensor true_slope(const Tensor& point) {
  const Tensor angle = point(Ellipsis, 1), turning = point(Ellipsis, 3), force = point(Ellipsis, 4);
  const Tensor pushing =
      (force + 0.1 * sin(angle) * (square(turning) - 9.8 * cos(angle))) / (1 + 0.1 * square(sin(angle)));
  return stack({point(Ellipsis, 2), turning, pushing, 9.8 * sin(angle) - pushing * cos(angle)}, -1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "Usage: casadi_mpc FOLDER\n", 2;
  const std::string folder = argv[1];
  const nn::Chain network{nn::Dense(5, 128, tanh), nn::Dense(128, 128, tanh), nn::Dense(128, 128, tanh),
                          nn::Dense(128, 4)};
  constexpr int kSteps = 3000;
  const auto [start, state] = nn::setup(random::key(0), network, {.dtype = DType::f64});
  Trainer trainer(network, start, state, optim::Adam{.lr = optim::OneCycle{.peak = 3e-3, .steps = kSteps}}, nn::mse);
  for (int step = 1; step <= kSteps; ++step) {
    const Tensor points = (2 * random::uniform(random::key(step), {128, 5}) - 1) * tensor<double>({2, 0.7, 3, 3, 10});
    const Tensor loss = trainer.step(points, true_slope(points));
    if (step == kSteps) std::cout << "The network's error is " << std::sqrt(loss.item<double>()) << ".\n";
  }

  const auto advance = [&](const Tree& params, const Tensor& x, const Tensor& u) {
    return x + kSeconds * network(concat({x, u}), params, {}).first;
  };
  export_casadi(folder + "/model.c", {.inputs = {"x", "u"}, .outputs = {"next"}}, advance, trainer.params(),
                placeholder({4}, DType::f64), placeholder({1}, DType::f64));
  io::save(folder + "/weights.npz", trainer.params());
}
