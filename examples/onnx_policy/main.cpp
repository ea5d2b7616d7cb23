// A policy from PyTorch balances the pendulum that it was trained on, but drops one with a weaker motor. This program
// loads it, takes its Jacobian in real time, fine-tunes it through a simulation of the new pendulum, and saves it back.
//
// Usage: onnx_policy POLICY.onnx TUNED.onnx

#include <chrono>
#include <iostream>

#include <weft/onnx.hpp>

using namespace weft;

namespace {

constexpr double kSeconds = 0.02, kGravity = 10, kMotor = 0.6;
using State = std::pair<Tensor, Tensor>;

/// On tensors for training, and on numbers for the plant. The angle is 0 when upright.
template <class T>
std::pair<T, T> advance(const T& angle, const T& speed, const T& torque) {
  using std::sin;
  const T next = speed + kSeconds * (kGravity * sin(angle) + kMotor * torque);
  return {angle + kSeconds * next, next};
}

/// Runs the plant for five seconds, and says whether it ends upright. No call of `controller` allocates.
bool balances(Executable& controller) {
  constexpr int kTicks = 250;
  std::array state{0.3F, 0.0F};
  std::array<float, 1> torque{};
  std::array<float, 2> gains{};
  const auto start = std::chrono::steady_clock::now();
  for (int tick = 0; tick < kTicks; ++tick) {
    controller.run({state}, {torque, gains}).check();
    std::tie(state[0], state[1]) = advance(state[0], state[1], torque[0]);
  }
  const std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
  std::cout << "ends at " << state[0] << " rad, with gains " << gains[0] << " and " << gains[1] << ", in "
            << spent.count() / kTicks << " us a tick\n";
  return std::abs(state[0]) < 0.02;
}

Tree fine_tuned(const onnx::Model& policy) {
  const auto cost = [&](const Tree& params, const Tensor& key) {
    const auto step = [&](const State& state) {
      const auto& [angle, speed] = state;
      const Tensor torque = policy(params, {concat({angle, speed}, 1)})[0];
      return std::pair{advance(angle, speed, torque), square(angle) + 0.01 * square(speed) + 0.0005 * square(torque)};
    };
    const Tensor starts = random::uniform(key, {2, 64, 1}) - 0.5;
    return mean(scan(step, State{starts[0], starts[1]}, 100).second);
  };
  const auto update = jit([&](const optim::State& moments, const Tree& params, const Tensor& key) {
    return optim::update(moments, params, grad(cost)(params, key));
  });
  Tree params = policy.params();
  optim::State moments = optim::setup(optim::Adam{.lr = 3e-3}, params);
  for (int count = 0; count < 300; ++count) std::tie(moments, params) = update(moments, params, random::key(count));
  return params;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return std::cerr << "Usage: onnx_policy POLICY.onnx TUNED.onnx\n", 2;
  const onnx::Model policy = onnx::load(argv[1]);
  const auto with_gains = [&](const Tree& params, const Tensor& state) {
    return value_and_jacobian([&](const Tensor& x) { return policy(params, {x})[0]; })(state);
  };
  Executable controller = compile(with_gains, policy.params(), placeholder({1, 2}));
  std::cout << "As loaded, it ";
  balances(controller);

  policy.save(argv[2], fine_tuned(policy));
  controller.publish(onnx::load(argv[2]).params());
  std::cout << "Fine-tuned, it ";
  return balances(controller) ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
