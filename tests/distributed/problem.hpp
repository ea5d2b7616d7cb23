#pragma once

#include "support/checks.hpp"
#include "weft/distributed.hpp"

namespace weft::test {

/// A classifier in float64 with two tied layers. 41 rows in batches of 8 are uneven on 3 ranks, and leave a last batch
/// with no row for most.
struct Problem {
  nn::Chain model{nn::Dense(5, 6, tanh), nn::Dense(6, 6, tanh), nn::Dense(6, 6, tanh), nn::Dense(6, 3)};
  Tree params = [&] {
    Tree drawn = nn::setup(random::key(0), model, {.dtype = DType::f64}).params;
    const Tensor shared = tied(drawn.at("1.weight"));
    drawn.set("1.weight", shared);
    drawn.set("2.weight", shared);
    return drawn;
  }();
  Tensor x = sample({41, 5}, DType::f64, 1);
  Tree data{{"x", x}, {"y", argmax(slice(x, 1, 0, 3), -1)}};

  Trainer trainer(const optim::Rule& rule, const TrainerOptions& options = {}) const {
    return {model, params, {}, rule, nn::cross_entropy, options};
  }
};

}  // namespace weft::test
