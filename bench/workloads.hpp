#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/weft.hpp>

namespace bench {

/// Takes one training step, and returns the loss from before its update.
using Step = std::function<weft::Tensor()>;

/// Weft's version of the workload of the same name in peers/workloads.py.
struct Workload {
  std::string name;
  Step (*start)(const weft::Tree& params, const weft::Tree& data);
};

const std::vector<Workload>& workloads();

/// Dense layers of the given widths, with `activation` after all but the last.
weft::nn::Chain mlp(const std::vector<std::int64_t>& widths, const weft::nn::Activation& activation);

}  // namespace bench
