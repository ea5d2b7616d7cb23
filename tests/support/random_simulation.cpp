#include "support/random_simulation.hpp"

#include <random>

#include "weft/weft.hpp"

namespace weft::test {

namespace {

constexpr std::int64_t kState = 3;
constexpr std::int64_t kMostSteps = 4;

/// From a state and the weights that all examples share, to the next state.
using Simulation = std::function<Tensor(const Tensor&, const Tensor&)>;

/// From 0 to below `limit`, and unlike for unlike states.
Tensor digit_of(const Tensor& y, std::int64_t limit) { return remainder(floor(sum(y) * 37).to(DType::i64), limit); }

Simulation random_step(std::mt19937_64& random, int depth) {
  using State = std::pair<Tensor, Tensor>;
  const auto part = [&] { return random_step(random, depth - 1); };
  switch (random() % (depth == 0 ? 5 : 9) + (depth == 0 ? 0 : 3)) {
    case 0: return [](const Tensor& y, const Tensor& w) { return tanh(matmul(w, y)); };
    case 1: return [](const Tensor& y, const Tensor& w) { return sin(y * w[0] + exp(w[1])) / (1 + linalg::norm(y)); };
    case 2: return [](const Tensor& y, const Tensor& w) { return y * take(w, digit_of(y, kState)) + roll(y, 1, 0); };
    case 3: return [](const Tensor& y, const Tensor& w) { return put(y, digit_of(y, kState), sum(y * w[2])); };
    case 4: return [](const Tensor& y, const Tensor& w) { return stack({y[1] * w[0][0], max(y), y[0] - y[2]}); };
    case 5:
    case 6: return [a = part(), b = part()](const Tensor& y, const Tensor& w) { return b(a(y, w), w); };
    case 7:
      return [a = part(), b = part()](const Tensor& y, const Tensor& w) {
        return cond(
            digit_of(y, 2) == 0, [&](const Tensor& z) { return a(z, w); }, [&](const Tensor& z) { return b(z, w); }, y);
      };
    case 8:
      return [a = part(), reverse = random() % 2 == 0](const Tensor& y, const Tensor& w) {
        const auto step = [&](const State& now, const Tensor& row) {
          const State next{now.first * cos(sum(row)), a(now.second + now.first * row, w)};
          return std::pair{next, next.second};
        };
        const auto [last, path] = scan(step, State{w[0][1], y}, w, {.reverse = reverse});
        return last.first * last.second + mean(path, 0);
      };
    default:
      // A step past an example's end would be a bad index.
      return [a = part(), starts_alike = random() % 2 == 0](const Tensor& y, const Tensor& w) {
        const Tensor end = digit_of(y, kState + 1);
        const auto step = [&](const State& now) {
          return State{now.first + 1, a(now.second, w) + take(w, now.first + kState - end)};
        };
        const State start{scalar(std::int64_t{0}), starts_alike ? w[1] : y};
        return while_loop([&](const State& now) { return now.first < end; }, step, start, {.max_steps = kMostSteps})
            .second;
      };
  }
}

/// Takes the weights and a batch of states, with one or two batch axes.
ManyToMany random_batch_function(std::mt19937_64& random, bool is_nested) {
  const Simulation one = random_step(random, 2);
  const auto mapped = [is_nested](const Simulation& f) {
    const Simulation batch = vmap(f, {.in = {0, std::nullopt}});
    return is_nested ? Simulation(vmap(batch, {.in = {0, std::nullopt}})) : batch;
  };
  const Simulation all = mapped(one);
  const auto loss = [all](const Tensors& in) { return var(all(in[1], in[0])); };
  switch (random() % 6) {
    case 0: return [all](const Tensors& in) { return Tensors{all(in[1], in[0])}; };
    case 1:
      return [f = mapped(grad([one](const Tensor& y, const Tensor& w) { return sum(sin(one(y, w))); }))](
                 const Tensors& in) { return Tensors{f(in[1], in[0])}; };
    case 2: return grad(loss);
    case 3: return [loss](const Tensors& in) { return Tensors{jvp(loss, in, in).second}; };
    case 4: return [loss](const Tensors& in) { return hvp(loss, in, in); };
    default:
      // The examples meet between the steps of a loop.
      return [all](const Tensors& in) {
        const auto step = [&](const Tensor& y) { return std::pair{all(y - mean(y), in[0]), sum(y)}; };
        const Tensor first = all(in[1], in[0]);
        return Tensors{scan(step, all(first - mean(first), in[0]), 2).first};
      };
  }
}

}  // namespace

RandomProgram make_random_simulation(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  // A batch of the size of another axis could be taken for it.
  const auto batch = [&] { return std::array<std::int64_t, 5>{1, 2, kState, kMostSteps, 18}[random() % 5]; };
  const bool is_nested = random() % 4 == 0;
  const Shape shape = is_nested ? Shape{batch(), batch(), kState} : Shape{batch(), kState};
  const Tensors inputs{sample({kState, kState}, DType::f64, seed), sample(shape, DType::f64, seed + 1)};
  const ManyToMany f = random_batch_function(random, is_nested);
  // States that are constants let the start of a loop be computed while it is traced.
  const auto on_constants = [f, states = inputs[1]](const Tensors& in) {
    return f({in[0], states.to(in[0].device())});
  };
  return {random() % 4 == 0 ? on_constants : f, inputs, 1e-8};
}

}  // namespace weft::test
