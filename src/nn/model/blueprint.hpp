#pragma once
// What a Layer holds. A layer declares its variables and its children, and gives a body. Drawing and checking the
// variables, threading the state and adding paths to errors then happen in one place.

#include "core/fail.hpp"
#include "weft/nn/init.hpp"

namespace weft::detail {

class LayerCall;
struct Cell;

/// One tensor among a layer's variables. With the empty name, it is the whole Tree.
struct VariableSlot {
  std::string name;
  Shape shape;
  nn::Initialiser init;
};

struct Blueprint {
  using Body = std::function<Tree(LayerCall&, const Tree&)>;

  static const Blueprint& of(const nn::Layer& layer) { return *layer.blueprint_; }

  std::string description;
  LayerTraits traits{};
  std::vector<VariableSlot> parameters{};
  /// The tensors of the state, and what else it starts with.
  std::vector<VariableSlot> statistics{};
  Tree flags{};
  /// The names of the state's random keys.
  std::vector<std::string> keys{};
  /// A body reaches them through its LayerCall, so they can be replaced.
  nn::NamedLayers children{};
  Body body{};
  /// In place of all that is declared above.
  std::function<nn::Variables(const Tensor& key, DType dtype)> init{};

  /// Of one of Weft's recurrent cells.
  std::shared_ptr<const Cell> cell{};
  /// Of a Frozen: the layer inside, and the paths in the state that are its parameters.
  std::optional<nn::Layer> thawed{};
  std::vector<std::string> frozen_paths{};

  /// Gives the state "training", and a key if `is_random`.
  void add_mode(bool is_random);
};

/// One call of a layer. Its declared parameters have been checked against the Blueprint and the input.
class LayerCall {
 public:
  LayerCall(const Blueprint& blueprint, const Tree& x, const Tree& given_params, Tree given_state);

  /// Undefined if the layer does not declare it, so that an optional bias needs no test.
  Tensor parameter(std::string_view name) const;
  Tensor statistic(std::string_view name) const;
  bool flag(std::string_view name) const;
  bool is_training() const { return flag("training"); }
  /// A fresh key. The state's moves on.
  Tensor next_key();

  /// Calls a child, and keeps its next state.
  Tree child(std::size_t position, const Tree& x);

  const Blueprint& layer;
  const Tree& params;
  Tree state;
};

/// The one tensor that `x` is. Throws, calling it `what`, if it is anything else.
Tensor one_tensor(const Tree& x, std::string_view what = "the input");

/// Undefined if `x` is empty.
Tensor tensor_if_given(const Tree& x, std::string_view what);

/// The inputs in `x`, one for each of `names`, and empty where it has none. It may have them under those names or
/// under their positions, or be the first alone, which is the only one that it must have.
std::vector<Tree> inputs_of(const Tree& x, std::initializer_list<std::string_view> names);
inline std::size_t count_of(const Tree& inputs) { return inputs.is_tensor() ? 1 : inputs.children().size(); }

/// A Body for a layer from one tensor to one tensor.
Blueprint::Body on_tensor(std::function<Tensor(LayerCall&, const Tensor&)> body);

/// A layer without variables.
Blueprint function_layer(std::string description, std::function<Tensor(const Tensor&)> function);

/// The part of a container's variables that is a child's, and the way back.
Tree part_of(const Tree& tree, const std::string& name);
void set_part(Tree& tree, const std::string& name, Tree part);

std::string path_of(std::string parent, std::string_view name);

nn::NamedLayers named_by_position(const std::vector<nn::Layer>& layers);
void check_names(std::string_view caller, const nn::NamedLayers& children);
/// The position of the child with this name. Throws if there is none.
std::size_t position_of(const nn::NamedLayers& children, std::string_view name);

/// The variables that `layer` would have, as placeholders.
nn::Variables variables_like(const nn::Layer& layer, DType dtype = DType::f32);

// For constructors and bodies.

/// `description`, and the activation's name if there is one.
std::string with_activation(const std::string& description, const nn::Activation& activation);
/// `given`, unless that is empty.
inline nn::Initialiser or_else(const nn::Initialiser& given, const nn::Initialiser& usual) {
  return given.empty() ? usual : given;
}
/// PyTorch's usual start: uniform within 1 / sqrt(fan) of zero.
nn::Initialiser within_inverse_root(std::int64_t fan);

void require_at_least(std::string_view caller, std::string_view what, std::int64_t value, std::int64_t least);
void require_probability(std::string_view caller, std::string_view what, double value);
/// Throws unless the last axes of `x` have the sizes `last`.
void require_last_axes(const Tensor& x, const Shape& last, std::string_view what = "the input");

inline Shape shape_of(const Axes& sizes) { return std::vector(sizes.begin(), sizes.end()); }

}  // namespace weft::detail
