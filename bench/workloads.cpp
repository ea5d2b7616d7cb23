#include "workloads.hpp"

#include <memory>
#include <numbers>

namespace bench {
namespace {

using namespace weft;

constexpr optim::Adam kAdam{.lr = 1e-3};

/// Dense layers of the given widths, with `activation` after all but the last.
nn::Chain mlp(const std::vector<std::int64_t>& widths, const nn::Activation& activation) {
  std::vector<nn::Layer> layers;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    layers.emplace_back(nn::Dense(widths[i - 1], widths[i], i + 1 < widths.size() ? activation : nn::Activation()));
  }
  return nn::Chain(layers);
}

Step supervised(const nn::Chain& model, const Loss& loss, const Tree& params, const Tree& data) {
  const auto trainer = std::make_shared<Trainer>(model, params, Tree(), kAdam, loss);
  return [trainer, x = data.at("x"), y = data.at("y")] { return trainer->step(x, y); };
}

Step tiny_mlp(const Tree& params, const Tree& data) {
  return supervised(mlp({4, 32, 32, 1}, weft::tanh), nn::mse, params, data);
}

Step critic_mlp(const Tree& params, const Tree& data) {
  return supervised(mlp({23, 256, 256, 1}, relu), nn::mse, params, data);
}

Step mnist_mlp(const Tree& params, const Tree& data) {
  return supervised(mlp({784, 256, 128, 10}, relu), nn::cross_entropy, params, data);
}

Tensor column(const Tensor& matrix, std::int64_t index) { return slice(matrix, 1, index, index + 1); }

/// The mean square of u_t + u u_x - viscosity u_xx at the rows (t, x) of `tx`.
Tensor burgers_loss(const Tree& params, const nn::Chain& model, const Tensor& tx) {
  constexpr double kViscosity = 0.01 / std::numbers::pi;
  // Rows are independent, so the gradient of a sum over them holds each row's own derivatives.
  const auto total_u = [&](const Tensor& points) {
    const Tensor u = model(points, params, {}).first;
    return std::pair{sum(u), u};
  };
  const auto total_u_x = [&](const Tensor& points) {
    const auto [slopes, u] = grad(total_u)(points);
    return std::tuple{sum(column(slopes, 1)), slopes, u};
  };
  const auto [curvatures, slopes, u] = grad(total_u_x)(tx);
  return mean(square(column(slopes, 0) + u * column(slopes, 1) - kViscosity * column(curvatures, 1)));
}

Step pinn(const Tree& initial, const Tree& data) {
  const nn::Chain model = mlp({2, 32, 32, 32, 32, 1}, weft::tanh);
  const auto step = jit([model](const optim::State& moments, const Tree& params, const Tensor& tx) {
    const auto [loss, gradients] = value_and_grad(burgers_loss)(params, model, tx);
    return std::pair{loss, optim::update(moments, params, gradients)};
  });
  return [step, moments = optim::setup(kAdam, initial), params = initial, tx = data.at("tx")]() mutable {
    auto [loss, updated] = step(moments, params, tx);
    std::tie(moments, params) = std::move(updated);
    return loss;
  };
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{
      {"tiny_mlp", tiny_mlp},
      {"critic_mlp", critic_mlp},
      {"mnist_mlp", mnist_mlp},
      {"pinn", pinn},
  };
  return all;
}

}  // namespace bench
