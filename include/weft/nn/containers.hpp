#pragma once
// Layers that are made of other layers. Each child's parameters and state are under its name, unless a container says
// that it adds no level. Several inputs or outputs are the children of a Tree.

#include "weft/nn/init.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::nn {

/// A list of layers, or of (name, layer). Without names they are named by position.
class Branches {
 public:
  Branches(std::initializer_list<Layer> layers) : Branches(std::vector<Layer>(layers)) {}
  Branches(const std::vector<Layer>& layers);
  Branches(std::initializer_list<NamedLayers::value_type> layers) : layers_(layers) {}
  Branches(NamedLayers layers) : layers_(std::move(layers)) {}

  const NamedLayers& layers() const { return layers_; }

 private:
  NamedLayers layers_;
};

/// What joins several outputs: a function of two tensors, such as `add`, which is folded over them; a function of a
/// vector of tensors; or a layer, which gets them packed and becomes the child "connection".
class Connection {
 public:
  using Function = std::function<Tensor(const std::vector<Tensor>&)>;

  /// Leaves them packed.
  Connection() = default;
  Connection(Tensor (*function)(const Operand&, const Operand&)) : function_(folding(function)) {}
  template <class F>
    requires detail::GivesTensor<F, const Tensor&, const Tensor&>
  Connection(F function) : function_(folding(std::move(function))) {}
  template <class F>
    requires std::is_invocable_r_v<Tensor, const F&, const std::vector<Tensor>&>
  Connection(F function) : function_(std::move(function)) {}
  template <LayerType T>
  Connection(T layer) : layer_(std::move(layer)) {}

  const Function& function() const { return function_; }
  const std::optional<Layer>& layer() const { return layer_; }

 private:
  static Function folding(const std::function<Tensor(const Tensor&, const Tensor&)>& function);

  Function function_;
  std::optional<Layer> layer_;
};

/// Joins tensors along an axis.
Connection concatenate(std::int64_t axis = -1);

/// Deals several inputs out, one to each branch: by name if they have the branches' names, and otherwise in order.
/// One tensor goes to all. Then it connects the outputs.
struct Parallel : Layer {
  explicit Parallel(const Branches& branches) : Parallel({}, branches) {}
  Parallel(const Connection& connection, const Branches& branches);
};

/// Gives its whole input to every branch, and connects the outputs.
struct BranchLayer : Layer {
  explicit BranchLayer(const Branches& branches) : BranchLayer({}, branches) {}
  BranchLayer(const Connection& fusion, const Branches& branches);
};

/// connection(layer(x), x). It adds no level, unless the connection is a layer: then the other child is "layer".
struct SkipConnection : Layer {
  explicit SkipConnection(const Layer& layer, const Connection& connection = add);
};

/// y = x[0], and then y = connection(layer[i](y), x[i + 1]) for each layer. One tensor stands for every x[i].
struct PairwiseFusion : Layer {
  PairwiseFusion(const Connection& connection, const Branches& layers);
};

/// The element-wise maximum of its branches.
struct Maxout : Layer {
  explicit Maxout(const Branches& branches);
  /// Copies of one layer, each with parameters of its own.
  Maxout(const Layer& layer, std::int64_t count);
};

struct RepeatOptions {
  std::int64_t repeats = 10;
  /// Whether the layer gets (running value, x), and not only the running value.
  bool input_injection = false;
};

/// Feeds a layer its own output, with the same parameters each time. It adds no level.
struct RepeatedLayer : Layer {
  explicit RepeatedLayer(const Layer& layer, RepeatOptions options = {});
};

/// Runs a layer in `dtype`, and converts its output back. Each layer inside gets its parameters and its input in that
/// dtype, and its state as it is. It adds no level.
struct AlternatePrecision : Layer {
  AlternatePrecision(DType dtype, const Layer& layer);
};

/// A function from a Tree to a Tree, as a layer. A function of one tensor needs no wrapper.
struct WrappedFunction : Layer {
  explicit WrappedFunction(const std::function<Tree(const Tree&)>& function);
};

}  // namespace weft::nn
