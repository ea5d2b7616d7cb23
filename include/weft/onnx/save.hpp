#pragma once

#include <string>
#include <vector>

#include "weft/transform/executable.hpp"

namespace weft::onnx {

struct SaveOptions {
  /// A name for each tensor of the inputs, and of the result. Without them they are "input_0", "output_0" and so on.
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  /// Leaves the batch open. That is the first axis of the first input, and of each other that has the same length
  /// there.
  bool any_batch = false;
  /// Puts the weights in a second file beside the model. That is always done from 2 GB on.
  bool external_data = false;
};

}  // namespace weft::onnx

namespace weft::detail {

void save_onnx(const std::string& path, const weft::onnx::SaveOptions& options, const FlatFunction& f,
               const SplitArguments& given);

}  // namespace weft::detail

namespace weft::onnx {

/// Writes `f(weights, inputs...)`, with the arguments of `compile`. The weights keep their paths as names, and are the
/// parameters of the file when it is loaded. A failure leaves the previous file whole.
template <class F, class Weights, class... Inputs>
void save(const std::string& path, const SaveOptions& options, const F& f, const Weights& weights,
          const Inputs&... inputs) {
  weft::detail::save_onnx(path, options, weft::detail::on_leaves(f, weights, inputs...),
                          weft::detail::split_arguments(weights, inputs...));
}

template <class F, class Weights, class... Inputs>
  requires(!std::same_as<F, SaveOptions>)
void save(const std::string& path, const F& f, const Weights& weights, const Inputs&... inputs) {
  onnx::save(path, SaveOptions(), f, weights, inputs...);
}

}  // namespace weft::onnx
