#include "nn/model/blueprint.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "nn/model/layer_error.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/random.hpp"
#include "weft/tree/flatten.hpp"

namespace weft::detail {

namespace {

Tensor checked(const Tree& tree, const VariableSlot& slot, std::string_view kind, std::string_view all) {
  const std::optional<Tree> found = tree.find(slot.name);
  if (!found || !found->is_tensor()) {
    fail("the {} \"{}\" is missing. Pass the {} from nn::setup.", kind, slot.name, all);
  }
  Tensor value = found->at("");
  if (value.shape() != slot.shape) fail("\"{}\" has shape {}, but must be {}.", slot.name, value.shape(), slot.shape);
  return value;
}

void refuse_widening(const Tree& x, DType parameters) {
  for_each_place(x, [&](const Tensor& input) {
    if (!input.defined() || result_type(input.dtype(), parameters) == parameters) return;
    fail(
        "the input is {}, which would widen the {} parameters. Convert it with Tensor::to, or give nn::setup that "
        "dtype.",
        input.dtype(), parameters);
  });
}

}  // namespace

void Blueprint::add_mode(bool is_random) {
  flags.set("training", true);
  if (is_random) keys.emplace_back("key");
}

LayerCall::LayerCall(const Blueprint& blueprint, const Tree& x, const Tree& given_params, Tree given_state)
    : layer(blueprint), params(given_params), state(std::move(given_state)) {
  std::optional<DType> widest;
  for (const VariableSlot& slot : layer.parameters) {
    const DType dtype = checked(params, slot, "parameter", "parameters").dtype();
    widest = result_type(widest.value_or(dtype), dtype);
  }
  if (widest) refuse_widening(x, *widest);
  for (const VariableSlot& slot : layer.statistics) checked(state, slot, "state", "state");
  for (const std::string& name : layer.keys) checked(state, {name, {}, {}}, "state", "state");
}

Tensor LayerCall::parameter(std::string_view name) const {
  return std::ranges::count(layer.parameters, name, &VariableSlot::name) > 0 ? params.at(name) : Tensor();
}

Tensor LayerCall::statistic(std::string_view name) const {
  return std::ranges::count(layer.statistics, name, &VariableSlot::name) > 0 ? state.at(name) : Tensor();
}

bool LayerCall::flag(std::string_view name) const {
  const std::optional<Tree> found = state.find(name);
  if (!found || !found->is_value() || !std::holds_alternative<bool>(found->value(""))) {
    fail("the state has no bool \"{}\". Pass the state from nn::setup, or merge this one into that.", name);
  }
  return std::get<bool>(found->value(""));
}

Tensor LayerCall::next_key() {
  const auto [kept, fresh] = random::split<2>(state.at("key"));
  state.set("key", kept);
  return fresh;
}

Tree LayerCall::child(std::size_t position, const Tree& x) {
  const std::string& name = layer.children[position].first;
  // The parameters are not copied, since each level of a deep model would copy all those below it.
  const Tree none;
  const Tree* own = TreeAccess::find(params, name);
  auto [output, next] = within(name, [&] {
    return layer.children[position].second.apply(x, own != nullptr ? *own : none, part_of(state, name));
  });
  set_part(state, name, std::move(next));
  return std::move(output);
}

Tensor one_tensor(const Tree& x, std::string_view what) {
  if (!x.is_tensor()) fail("{} must be one tensor, but is {}.", what, summary(x));
  return x.at("");
}

Tensor tensor_if_given(const Tree& x, std::string_view what) { return x.empty() ? Tensor() : one_tensor(x, what); }

std::vector<Tree> inputs_of(const Tree& x, std::initializer_list<std::string_view> names) {
  std::vector<Tree> inputs(names.size());
  if (x.is_tensor()) inputs[0] = x;
  std::size_t found = 0;
  for (std::size_t position = 0; position < names.size(); ++position) {
    for (const auto& [name, input] : x.children()) {
      if (!inputs[position].empty() || (name != names.begin()[position] && name != std::to_string(position))) continue;
      inputs[position] = input;
      ++found;
    }
  }
  if (found != x.children().size() || inputs[0].empty()) {
    fail("it takes ({}), by position or by name, but got {}.", fmt::join(names, ", "), summary(x));
  }
  return inputs;
}

Blueprint::Body on_tensor(std::function<Tensor(LayerCall&, const Tensor&)> body) {
  return [body = std::move(body)](LayerCall& call, const Tree& x) { return Tree(body(call, one_tensor(x))); };
}

Blueprint function_layer(std::string description, std::function<Tensor(const Tensor&)> function) {
  return {.description = std::move(description),
          .body = [function = std::move(function)](LayerCall&, const Tree& x) { return function(one_tensor(x)); }};
}

Tree part_of(const Tree& tree, const std::string& name) { return tree.find(name).value_or(Tree()); }

void set_part(Tree& tree, const std::string& name, Tree part) {
  if (!part.empty() || tree.contains(name)) TreeAccess::make_way(tree, name) = std::move(part);
}

std::string path_of(std::string parent, std::string_view name) {
  extend_path(parent, name);
  return parent;
}

nn::NamedLayers named_by_position(const std::vector<nn::Layer>& layers) {
  nn::NamedLayers named;
  for (const nn::Layer& layer : layers) named.emplace_back(std::to_string(named.size()), layer);
  return named;
}

void check_names(std::string_view caller, const nn::NamedLayers& children) {
  std::set<std::string_view> names;
  for (const auto& [name, child] : children) {
    if (name.empty() || name.find('.') != std::string::npos || !names.insert(name).second) {
      fail("{}: \"{}\" cannot name a child. Names must be distinct, not empty, and without dots.", caller, name);
    }
  }
}

std::size_t position_of(const nn::NamedLayers& children, std::string_view name) {
  const auto found = std::ranges::find(children, name, &nn::NamedLayers::value_type::first);
  if (found != children.end()) return found - children.begin();
  std::string names;
  for (const auto& child : children) names += (names.empty() ? "" : ", ") + child.first;
  fail("there is no child named \"{}\". The children are: {}.", name, names.empty() ? "none" : names);
}

nn::Variables variables_like(const nn::Layer& layer, DType dtype) {
  return layer.init(placeholder({}, DType::u64), dtype);
}

std::string with_activation(const std::string& description, const nn::Activation& activation) {
  return activation.name() == "identity" ? description : fmt::format("{}, {}", description, activation.name());
}

nn::Initialiser within_inverse_root(std::int64_t fan) {
  const double bound = fan > 0 ? 1 / std::sqrt(static_cast<double>(fan)) : 0;
  return nn::init::uniform(-bound, bound);
}

void require_at_least(std::string_view caller, std::string_view what, std::int64_t value, std::int64_t least) {
  if (value < least) fail("{}: {} is {}, but must be at least {}.", caller, what, value, least);
}

void require_probability(std::string_view caller, std::string_view what, double value) {
  if (!(value >= 0 && value <= 1)) fail("{}: {} is {}, but must be in [0, 1].", caller, what, value);
}

void require_last_axes(const Tensor& x, const Shape& last, std::string_view what) {
  if (x.rank() >= last.rank() && std::equal(last.begin(), last.end(), x.shape().end() - last.rank())) return;
  if (last.rank() == 1) fail("{} has shape {}, but its last axis must be {}.", what, x.shape(), last[0]);
  fail("{} has shape {}, but its last axes must be {}.", what, x.shape(), last);
}

}  // namespace weft::detail
