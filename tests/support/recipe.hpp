#pragma once

#include <random>

#include "support/samples.hpp"

namespace weft::test {

/// A random computation as a list of steps, each of which makes one value.
struct Recipe {
  struct Step {
    /// Reads the values so far. Empty if the step is the next input.
    ManyToOne compute{};
    /// Whether a compiler might round it differently.
    bool rounds = false;
  };

  std::vector<Step> steps;
  std::vector<int> outputs;
  Tensors inputs;
  bool uses_float32 = false;
};

/// On its own inputs, every value of the recipe is finite and of moderate size.
Recipe draw_recipe(std::mt19937_64& engine);

}  // namespace weft::test
