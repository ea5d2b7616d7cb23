#include "workloads.hpp"

#include <memory>
#include <numbers>

#include "../examples/pretrained/resnet18.hpp"

namespace bench {
namespace {

using namespace weft;

Step supervised(const nn::Layer& model, const Loss& loss, const Tree& params, const Tree& data,
                const Tree& state = {}) {
  const auto trainer = std::make_shared<Trainer>(model, params, state, adam(), loss);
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

Step lenet(const Tree& params, const Tree& data) {
  const auto model = nn::Chain::named({{"conv1", nn::Conv2d(1, 6, 5, relu)},
                                       {"pool1", nn::MaxPool2d(2)},
                                       {"conv2", nn::Conv2d(6, 16, 5, relu)},
                                       {"pool2", nn::MaxPool2d(2)},
                                       {"flatten", nn::Flatten()},
                                       {"fc1", nn::Dense(256, 120, relu)},
                                       {"fc2", nn::Dense(120, 84, relu)},
                                       {"fc3", nn::Dense(84, 10)}});
  return supervised(model, nn::cross_entropy, params, data);
}

Step lstm(const Tree& params, const Tree& data) {
  const auto [head, cell] = partition(params, "head");
  const nn::Chain model{nn::Recurrence(nn::LSTMCell(16, 64)), nn::Dense(64, 1)};
  return supervised(model, nn::mse, {{"0", cell}, {"1", head["head"]}}, data);
}

Step transformer(const Tree& params, const Tree& data) {
  return supervised(transformer_model(), nn::cross_entropy, params, {{"x", data.at("tokens")}, {"y", data.at("next")}});
}

Tensor column(const Tensor& matrix, std::int64_t index) { return slice(matrix, 1, index, index + 1); }

Step pinn(const Tree& initial, const Tree& data) { return pinn_with(by_grad_of_sum, initial, data); }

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

Step odd_mlp(const Tree& params, const Tree& data) {
  return supervised(mlp({37, 101, 53, 7}, weft::tanh), nn::mse, params, data);
}

Step per_sample(const Tree& initial, const Tree& data) {
  const auto loss = [model = mlp({20, 64, 64, 1}, weft::tanh)](const Tree& params, const Tree& example) {
    return nn::mse(model(example.at("x"), params, {}).first, example.at("y"));
  };
  const auto clipped = [loss](const Tree& params, const Tree& example) {
    const auto [value, gradients] = value_and_grad(loss)(params, example);
    const Tensor scale = 1 / maximum(tree_norm(gradients), 1);
    return std::pair{value, tree_map([&](const Tensor& gradient) { return gradient * scale; }, gradients)};
  };
  const auto averaged = [clipped](const Tree& params, const Tree& batch) {
    return tree_map([](const Tensor& x) { return mean(x, 0); },
                    vmap(clipped, {.in = {std::nullopt, 0}})(params, batch));
  };
  return descending(averaged, initial, data);
}

Step hessian_vector(const Tree& initial, const Tree& data) {
  const auto [start, restructure] = destructure(initial);
  const auto loss = [model = mlp({16, 64, 64, 4}, weft::tanh), rebuild = restructure](const Tensor& flat,
                                                                                      const Tree& batch) {
    return nn::mse(model(batch.at("x"), rebuild(flat), {}).first, batch.at("y"));
  };
  const auto corrected = [loss](const Tensor& flat, const Tensor& direction, const Tree& batch) {
    const auto [value, slope] = value_and_grad(loss)(flat, batch);
    return std::pair{value, slope + hvp(loss, flat, direction, batch)};
  };
  return descending(corrected, start, destructure(data["direction"]).first,
                    Tree{{"x", data.at("x")}, {"y", data.at("y")}});
}

Step resnet(const Tree& params, const Tree& data) {
  const nn::Chain model = resnet18(1000);
  const Tree state = to_device(nn::setup(random::key(0), model).state, data.at("x").device());
  return supervised(model, nn::cross_entropy, params, data, state);
}

}  // namespace

nn::Chain mlp(const std::vector<std::int64_t>& widths, const nn::Activation& activation) {
  std::vector<nn::Layer> layers;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    layers.emplace_back(nn::Dense(widths[i - 1], widths[i], i + 1 < widths.size() ? activation : nn::Activation()));
  }
  return nn::Chain(layers);
}

nn::Chain pinn_model() { return mlp({2, 32, 32, 32, 32, 1}, weft::tanh); }

BurgersTerms by_grad_of_sum(const Network& network, const Tensor& tx) {
  // Rows are independent, so the gradient of a sum over them holds each row's own derivatives.
  const auto total_u = [&](const Tensor& points) {
    const Tensor u = network(points);
    return std::pair{sum(u), u};
  };
  const auto total_u_x = [&](const Tensor& points) {
    const auto [slopes, u] = grad(total_u)(points);
    return std::tuple{sum(column(slopes, 1)), slopes, u};
  };
  const auto [curvatures, slopes, u] = grad(total_u_x)(tx);
  return {u, column(slopes, 0), column(slopes, 1), column(curvatures, 1)};
}

Step pinn_with(Spelling spelling, const Tree& initial, const Tree& data) {
  const auto loss = [spelling, model = pinn_model()](const Tree& params, const Tree& batch) {
    constexpr double kViscosity = 0.01 / std::numbers::pi;
    const auto network = [&](const Tensor& points) { return model(points, params, {}).first; };
    const auto [u, u_t, u_x, u_xx] = spelling(network, batch.at("tx"));
    return mean(square(u_t + u * u_x - kViscosity * u_xx));
  };
  return minimising(loss, initial, data);
}

nn::Layer transformer_model() {
  constexpr std::int64_t kWidth = 128;
  constexpr std::int64_t kHeads = 4;
  const nn::Layer block =
      nn::compact({{"norm1", nn::LayerNorm(kWidth)},
                   {"qkv", nn::Dense(kWidth, 3 * kWidth)},
                   {"out", nn::Dense(kWidth, kWidth)},
                   {"norm2", nn::LayerNorm(kWidth)},
                   {"up", nn::Dense(kWidth, 4 * kWidth, gelu_tanh)},
                   {"down", nn::Dense(4 * kWidth, kWidth)}},
                  [](nn::Children& call, const Tensor& x) {
                    const Tensor heads = reshape(call("qkv", call("norm1", x)), {x.size(0), x.size(1), 3 * kHeads, -1});
                    const auto [query, key, value] = multigate<3>(moveaxis(heads, 2, 1), 1);
                    const Tensor mixed = nn::scaled_dot_product_attention(query, key, value, {.is_causal = true});
                    const Tensor y = x + call("out", reshape(moveaxis(mixed, 1, 2), x.shape()));
                    return y + call("down", call("up", call("norm2", y)));
                  });
  return nn::compact({{"embed", nn::Parameter({256, kWidth})},
                      {"position", nn::Parameter({64, kWidth})},
                      {"0", block},
                      {"1", block},
                      {"head", nn::Dense(kWidth, 256)}},
                     [](nn::Children& call, const Tensor& tokens) {
                       const Tensor x = nn::embedding(tokens, call("embed")) + call("position");
                       return call("head", call("1", call("0", x)));
                     });
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{
      {"tiny_mlp", tiny_mlp},
      {"critic_mlp", critic_mlp},
      {"mnist_mlp", mnist_mlp},
      {"pinn", pinn},
      {"neural_ode", neural_ode},
      {"lstm", lstm},
      {"lenet", lenet},
      {"transformer", transformer},
      {"neural_ode_f64", neural_ode},
      {"pinn_f64", pinn},
      {"odd_mlp", odd_mlp},
      {"per_sample", per_sample},
      {"hessian_vector", hessian_vector},
      {"resnet18", resnet},
  };
  return all;
}

}  // namespace bench
