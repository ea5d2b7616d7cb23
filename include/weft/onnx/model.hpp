#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/nn/layer.hpp"

namespace weft::detail {
struct OnnxModel;
}  // namespace weft::detail

namespace weft::onnx {

/// The length of one axis of an input or an output.
struct Size {
  /// Empty if the file leaves it open.
  std::optional<std::int64_t> length{};
  /// What the file calls an open length, such as "batch". It may be empty too.
  std::string name{};

  bool operator==(const Size&) const = default;
};

/// An input or an output, as the file declares it.
struct Port {
  std::string name{};
  DType dtype = DType::f32;
  /// Empty if the file does not even give the rank.
  std::optional<std::vector<Size>> shape{};

  bool operator==(const Port&) const = default;
};

/// Such as "tokens: int64[batch, 128]".
std::string to_string(const Port& port);

struct LoadOptions {
  /// The names of stored tensors that are to be parameters, although they look like constants.
  std::vector<std::string> parameters{};
  /// For a loop whose length depends on values: the most steps. Reverse mode under `jit` needs this bound.
  std::optional<std::int64_t> max_steps{};
};

/// A function in ordinary ops, so every transform works on it. It is immutable, and copies share it.
class Model {
 public:
  explicit Model(std::shared_ptr<const detail::OnnxModel> model) : model_(std::move(model)) {}

  /// Inputs and outputs are in the file's order. Any floating dtype may stand for another, among the parameters too.
  std::vector<Tensor> operator()(const Tree& params, const std::vector<Tensor>& inputs) const;

  /// The file's weights, under their names. Running statistics and constants are not among them.
  const Tree& params() const;
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// One for each input, with these lengths for its open sizes, and 1 for the others. A half type becomes float32.
  std::vector<Tensor> placeholders(const std::map<std::string, std::int64_t>& lengths = {}) const;
  /// How many nodes there are of each operator, also in subgraphs and local functions.
  std::map<std::string, std::int64_t> operations() const;

  /// Its `init` gives the file's parameters, with half types as float32, and no state. Several inputs or outputs are a
  /// Tree, as `nn::pack` makes. If the file fixes the batch at 1, the layer takes any batch all the same.
  nn::Layer layer() const;

  /// Writes the file's own graph with other parameters, so its open sizes stay open.
  void save(const std::string& path, const Tree& params) const;

 private:
  std::shared_ptr<const detail::OnnxModel> model_;
};

/// One error lists all that is unsupported. Weights in other files must lie in the model's folder.
Model load(const std::string& path, const LoadOptions& options = {});

}  // namespace weft::onnx
