#include "workloads.hpp"

#include <memory>
#include <numbers>

namespace bench {
namespace {

using namespace weft;

Step supervised(const nn::Chain& model, const Loss& loss, const Tree& params, const Tree& data) {
  const auto trainer = std::make_shared<Trainer>(model, params, Tree(), adam(), loss);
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
  const auto loss = [model = mlp({2, 32, 32, 32, 32, 1}, weft::tanh)](const Tree& params, const Tree& batch) {
    return burgers_loss(params, model, batch.at("tx"));
  };
  return minimising(loss, initial, data);
}

Step neural_ode(const Tree& initial, const Tree& data) {
  const auto loss = [model = mlp({2, 32, 32, 2}, weft::tanh)](const Tree& params, const Tree& batch) {
    constexpr double kDt = 0.02;
    const auto field = [&](const Tensor& y) { return model(y, params, {}).first; };
    const auto advance = [&](const Tensor& y) {
      const Tensor k1 = field(y);
      const Tensor k2 = field(y + kDt / 2 * k1);
      const Tensor k3 = field(y + kDt / 2 * k2);
      const Tensor k4 = field(y + kDt * k3);
      const Tensor next = y + kDt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
      return std::pair{next, next};
    };
    const Tensor path = batch.at("path");
    return nn::mse(scan(advance, batch.at("y0"), path.size(0)).second, path);
  };
  return minimising(loss, initial, data);
}

}  // namespace

nn::Chain mlp(const std::vector<std::int64_t>& widths, const nn::Activation& activation) {
  std::vector<nn::Layer> layers;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    layers.emplace_back(nn::Dense(widths[i - 1], widths[i], i + 1 < widths.size() ? activation : nn::Activation()));
  }
  return nn::Chain(layers);
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{
      {"tiny_mlp", tiny_mlp}, {"critic_mlp", critic_mlp}, {"mnist_mlp", mnist_mlp},
      {"pinn", pinn},         {"neural_ode", neural_ode},
  };
  return all;
}

}  // namespace bench
