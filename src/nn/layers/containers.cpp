#include "weft/nn/containers.hpp"

#include "nn/model/blueprint.hpp"
#include "weft/nn/compact.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::fail;
using detail::LayerCall;

namespace {

/// Applies a Connection in a layer whose last child it is, if it is a layer.
Tree connect(const Connection& connection, LayerCall& call, const std::vector<Tree>& outputs) {
  if (connection.layer()) return call.child(call.layer.children.size() - 1, pack(outputs));
  if (!connection.function()) return pack(outputs);
  std::vector<Tensor> tensors;
  for (const Tree& output : outputs)
    tensors.push_back(detail::one_tensor(output, "each value that a function connects"));
  return connection.function()(tensors);
}

Blueprint connected(const char* name, NamedLayers children, const Connection& connection, Blueprint::Body body) {
  if (children.empty()) fail("{}: it needs at least one layer.", name);
  if (connection.layer()) children.emplace_back("connection", *connection.layer());
  detail::check_names(name, children);
  return {.description = name, .children = std::move(children), .body = std::move(body)};
}

/// `count` inputs: the children of `x`, or `x` each time if it is one tensor.
std::vector<Tree> dealt(const Tree& x, std::size_t count) {
  if (x.is_tensor()) return std::vector<Tree>(count, x);
  if (x.children().size() != count) fail("it takes one tensor or {} inputs, but got {}.", count, x.children().size());
  std::vector<Tree> inputs;
  for (const auto& [name, input] : x.children()) inputs.push_back(input);
  return inputs;
}

Blueprint side_by_side(const char* name, const Connection& connection, const Branches& branches, bool deals) {
  const std::size_t count = branches.layers().size();
  return connected(name, branches.layers(), connection, [=](LayerCall& call, const Tree& x) {
    std::vector<Tree> values = deals ? dealt(x, count) : std::vector<Tree>(count, x);
    const auto names = std::span(call.layer.children).first(count);
    const bool by_name =
        deals && std::ranges::all_of(names, [&](const auto& child) { return x.contains(child.first); });
    for (std::size_t branch = 0; branch < count; ++branch) {
      values[branch] = call.child(branch, by_name ? x[names[branch].first] : values[branch]);
    }
    return connect(connection, call, values);
  });
}

Blueprint skipping(const Layer& layer, const Connection& connection) {
  const auto body = [=](LayerCall& call, const Tree& x) { return connect(connection, call, {call.child(0, x), x}); };
  if (connection.layer()) return connected("SkipConnection", {{"layer", layer}}, connection, body);
  return {.description = "SkipConnection", .children = {{"", layer}}, .body = body};
}

Blueprint fusing(const Connection& connection, const NamedLayers& layers) {
  return connected("PairwiseFusion", layers, connection, [=, count = layers.size()](LayerCall& call, const Tree& x) {
    const std::vector<Tree> inputs = dealt(x, count + 1);
    Tree value = inputs[0];
    for (std::size_t step = 0; step < count; ++step) {
      value = connect(connection, call, {call.child(step, value), inputs[step + 1]});
    }
    return value;
  });
}

std::vector<Layer> copies(const Layer& layer, std::int64_t count) {
  detail::require_at_least("Maxout", "the count", count, 1);
  return std::vector<Layer>(count, layer);
}

Blueprint repeating(const Layer& layer, RepeatOptions options) {
  detail::require_at_least("RepeatedLayer", "repeats", options.repeats, 0);
  const auto body = [=](LayerCall& call, const Tree& x) {
    Tree value = x;
    for (std::int64_t step = 0; step < options.repeats; ++step) {
      value = call.child(0, options.input_injection ? pack({value, x}) : value);
    }
    return value;
  };
  return {.description = fmt::format("RepeatedLayer x{}", options.repeats), .children = {{"", layer}}, .body = body};
}

Blueprint parameter(const Shape& shape, const Initialiser& initialiser) {
  const auto body = [](LayerCall& call, const Tree& x) {
    if (!x.empty()) fail("it takes no input. Call it with its name alone.");
    return Tree(call.parameter(""));
  };
  return {.description = fmt::format("Parameter {}", shape), .parameters = {{"", shape, initialiser}}, .body = body};
}

Blueprint buffer(const Shape& shape, const Initialiser& initialiser) {
  const auto body = [=](LayerCall& call, const Tree& x) {
    if (x.empty()) return call.state;
    const Tensor value = detail::one_tensor(x);
    if (value.shape() != shape) fail("it cannot store a tensor of shape {}.", value.shape());
    return call.state = Tree(value.to(call.statistic("").dtype()));
  };
  return {.description = fmt::format("Buffer {}", shape), .statistics = {{"", shape, initialiser}}, .body = body};
}

}  // namespace

Branches::Branches(const std::vector<Layer>& layers) : layers_(detail::named_by_position(layers)) {}

Connection::Function Connection::folding(const std::function<Tensor(const Tensor&, const Tensor&)>& function) {
  return [function](const std::vector<Tensor>& values) {
    Tensor total = values[0];
    for (const Tensor& value : std::span(values).subspan(1)) total = function(total, value);
    return total;
  };
}

Connection concatenate(std::int64_t axis) {
  return [axis](const std::vector<Tensor>& values) { return concat(values, axis); };
}

Parallel::Parallel(const Connection& connection, const Branches& branches)
    : Layer(side_by_side("Parallel", connection, branches, true)) {}
BranchLayer::BranchLayer(const Connection& fusion, const Branches& branches)
    : Layer(side_by_side("BranchLayer", fusion, branches, false)) {}
SkipConnection::SkipConnection(const Layer& layer, const Connection& connection) : Layer(skipping(layer, connection)) {}
PairwiseFusion::PairwiseFusion(const Connection& connection, const Branches& layers)
    : Layer(fusing(connection, layers.layers())) {}
Maxout::Maxout(const Branches& branches) : Layer(side_by_side("Maxout", maximum, branches, false)) {}
Maxout::Maxout(const Layer& layer, std::int64_t count) : Maxout(Branches(copies(layer, count))) {}
RepeatedLayer::RepeatedLayer(const Layer& layer, RepeatOptions options) : Layer(repeating(layer, options)) {}
WrappedFunction::WrappedFunction(const std::function<Tree(const Tree&)>& function)
    : Layer(Blueprint{.description = "function", .body = [=](LayerCall&, const Tree& x) { return function(x); }}) {}

Parameter::Parameter(const Shape& shape, const Initialiser& initialiser) : Layer(parameter(shape, initialiser)) {}
Buffer::Buffer(const Shape& shape, const Initialiser& initialiser) : Layer(buffer(shape, initialiser)) {}

Tree Children::apply(std::string_view name, const Tree& x) {
  return call_.child(detail::position_of(call_.layer.children, name), x);
}

Tensor Children::operator()(std::string_view name, const Tensor& x) {
  return detail::one_tensor(apply(name, x), fmt::format("without `apply`, the output of \"{}\"", name));
}

Tensor Children::operator()(std::string_view name) { return detail::one_tensor(apply(name, Tree()), name); }

Layer compact_tree(NamedLayers children, const std::function<Tree(Children&, const Tree&)>& body) {
  detail::check_names("compact", children);
  const auto with_children = [body](LayerCall& call, const Tree& x) {
    Children calls(call);
    return body(calls, x);
  };
  return Layer(Blueprint{.description = "compact", .children = std::move(children), .body = with_children});
}

Layer compact(NamedLayers children, const std::function<Tensor(Children&, const Tensor&)>& body) {
  return compact_tree(std::move(children),
                      [body](Children& calls, const Tree& x) { return body(calls, detail::one_tensor(x)); });
}

}  // namespace weft::nn
