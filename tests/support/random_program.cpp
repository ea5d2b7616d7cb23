#include "support/random_program.hpp"

#include <cstdlib>
#include <numeric>

#include "support/checks.hpp"
#include "support/recipe.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

/// `noise` is in machine epsilons.
Tensors forward(const Recipe& recipe, In inputs, double noise) {
  Tensors values;
  auto next_input = inputs.begin();
  for (const Recipe::Step& step : recipe.steps) {
    Tensor value = step.compute ? step.compute(values) : *next_input++;
    if (noise != 0 && step.rounds && is_floating(value.dtype())) {
      const double epsilon = value.dtype() == DType::f32 ? 0x1p-23 : 0x1p-52;
      value *= 1 + sample(value.shape(), value.dtype(), values.size(), {1, 2}) * (noise * epsilon);
    }
    values.push_back(value);
  }
  Tensors results;
  for (const int output : recipe.outputs) results.push_back(values[output]);
  return results;
}

/// Each order appends the gradients of a loss made from all the results of the order below.
Tensors run(const Recipe& recipe, In inputs, double noise, int order) {
  if (order == 0) return forward(recipe, inputs, noise);
  auto [gradients, results] = grad([&](In variables) {
    const Tensors below = run(recipe, variables, noise, order - 1);
    Tensor loss = scalar(0.0F);
    for (const Tensor& result : below) {
      if (is_floating(result.dtype())) loss += result.rank() % 2 == 0 ? weighted_sum(result) : sum(result);
    }
    return std::pair{loss, below};
  })(inputs);
  results.insert(results.end(), gradients.begin(), gradients.end());
  return results;
}

}  // namespace

// A compiler may round differently from eager ops, and a comparison can turn that into any difference. So a program
// is also run with noise on the steps that round, and is drawn anew if its results move.
RandomProgram make_random_program(std::uint64_t seed) {
  constexpr std::array kDerivativeOrders{0, 0, 0, 1, 1, 1, 2};
  std::mt19937_64 engine(seed);
  const int order = kDerivativeOrders[engine() % kDerivativeOrders.size()];
  while (true) {
    const Recipe recipe = draw_recipe(engine);
    const double tolerance = recipe.uses_float32 ? 1e-3 : 1e-9;
    const Tensors clean = run(recipe, recipe.inputs, 0, order);
    const auto withstands = [&](double noise) {
      return static_cast<bool>(all_close(run(recipe, recipe.inputs, noise, order), clean, tolerance / 10));
    };
    if (withstands(4) && withstands(-4))
      return {[=](In in) { return run(recipe, in, 0, order); }, recipe.inputs, tolerance};
  }
}

std::vector<std::uint64_t> program_seeds(std::uint64_t count) {
  std::uint64_t first = 0;
  if (const char* chosen = std::getenv("WEFT_TEST_SEEDS")) {
    const std::string range = chosen;
    const std::size_t colon = range.find(':');
    first = std::stoull(range);
    count = colon == std::string::npos ? 1 : std::stoull(range.substr(colon + 1)) - first;
  }
  std::vector<std::uint64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  return seeds;
}

testing::AssertionResult jit_matches_eager(const RandomProgram& program, Device device) {
  const Tensors expected = program.function(program.inputs);
  const Tensors inputs = to_device(program.inputs, device);
  const auto compiled = jit(program.function);
  auto result = testing::AssertionSuccess();
  try {
    const Tensors first = compiled(inputs);
    // The first results are read last, which shows if the replay has overwritten them.
    result = all_close(compiled(inputs), expected, program.tolerance);
    if (result) result = all_close(first, expected, program.tolerance);
  } catch (const Error& error) {
    result = testing::AssertionFailure() << error.what();
  }
  if (!result) result << "\n" << make_program(program.function, inputs);
  return result;
}

}  // namespace weft::test
