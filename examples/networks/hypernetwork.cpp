// One network makes the weights of another. From (a, b), it gives a small network that computes a sin(x + b), with a
// mean squared error below 0.001 for pairs that it has not seen.

#include "example.hpp"

using namespace weft;

namespace {

/// Each row is a task: its (a, b), 32 points, and the curve's values there.
Tree tasks(const Tensor& key, std::int64_t count) {
  const auto [task_key, point_key] = random::split<2>(key);
  const Tensor task = 2 * random::uniform(task_key, {count, 2}) - 1;
  const Tensor x = 6 * random::uniform(point_key, {count, 32, 1}) - 3;
  const auto [a, b] = multigate<2>(expand_dims(task, 1));
  return {{"task", task}, {"x", x}, {"y", a * sin(x + b)}};
}

bool train(const Arguments& arguments) {
  const nn::Chain core{nn::Dense(1, 16, tanh), nn::Dense(16, 1)};
  const auto rebuild = destructure(nn::setup(random::key(0), core).params).second;
  const nn::Chain maker{nn::Dense(2, 32, tanh), nn::Dense(32, rebuild.size())};

  const auto objective = [&](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    const auto run_core = [&](const Tensor& weights, const Tensor& x) { return core(x, rebuild(weights), {}).first; };
    const auto [weights, next] = model(batch.at("task"), params, state);
    return std::tuple{nn::mse(vmap(run_core)(weights, batch.at("x")), batch.at("y")), next, Tree()};
  };
  const auto [params, state] = to_device(nn::setup(random::key(1), maker), arguments.device);
  const auto [seen, unseen] =
      to_device(std::pair{tasks(random::key(2), 16000), tasks(random::key(3), 1000)}, arguments.device);

  Trainer trainer(maker, params, state, optim::Adam{.lr = 3e-3}, objective);
  const History history =
      fit(trainer, seen, {.epochs = 10, .shuffle = random::key(4), .validation = unseen, .on_epoch = print});
  return history.epochs.back()["validation_loss"] < 1e-3;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train); }
