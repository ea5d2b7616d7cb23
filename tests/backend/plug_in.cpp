// A plug-in that guest_test.cpp loads and unloads.

#include <cmath>
#include "weft/optim/adam.hpp"
#include "weft/optim/state.hpp"

extern "C" double train_in_plug_in() {
  using namespace weft;
  const Tensor w = ones({7});
  const auto rate = [](const Tensor& step) { return step * 0 + 0.25; };
  const Tensor next = optim::update(optim::setup(optim::Adam{.lr = rate}, w), w, w).second;
  return std::round(optim::update(optim::setup(optim::Adam{.lr = 0.25}, next), next, w).second[0].item<double>() *
                    100) /
         100;
}
