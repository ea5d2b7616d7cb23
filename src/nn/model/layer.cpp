#include "weft/nn/layer.hpp"

#include "nn/model/blueprint.hpp"
#include "nn/model/layer_error.hpp"
#include "nn/model/precision.hpp"
#include "tensor/node.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/random.hpp"
#include "weft/tree/named.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::LayerCall;

namespace {

Blueprint blueprint_for(const detail::UsersLayer& layer) {
  const auto body = [call = layer.call, apply = layer.apply](LayerCall& own, const Tree& x) {
    Tree output;
    if (apply) {
      std::tie(output, own.state) = apply(x, own.params, own.state);
    } else {
      std::tie(output, own.state) = call(detail::one_tensor(x), own.params, own.state);
    }
    return output;
  };
  // Only shapes are wanted of a key without a value, but the user's code may read it.
  const auto init = [init = layer.init](const Tensor& key, DType dtype) {
    const detail::Node& node = detail::node_of(key);
    return init(node.has_data() || node.scopes.any_open() ? key : random::key(0), dtype);
  };
  return {.description = detail::type_name(layer.type), .traits = layer.traits, .body = body, .init = init};
}

Variables draw(const Blueprint& layer, const Tensor& key, DType dtype) {
  if (layer.init) return layer.init(key, dtype);
  const std::size_t count =
      layer.children.size() + layer.parameters.size() + layer.statistics.size() + layer.keys.size();
  const Tensor keys = random::split(key, static_cast<std::int64_t>(count));
  std::int64_t next = 0;
  Variables all;
  for (const auto& child : layer.children) {
    Variables own = detail::within(child.first, [&] { return child.second.init(keys[next++], dtype); });
    detail::set_part(all.params, child.first, std::move(own.params));
    detail::set_part(all.state, child.first, std::move(own.state));
  }
  for (const auto& [name, shape, init] : layer.parameters) all.params.set(name, init(keys[next++], shape, dtype));
  for (const auto& [name, shape, init] : layer.statistics) all.state.set(name, init(keys[next++], shape, dtype));
  for (const std::string& name : layer.keys) all.state.set(name, keys[next++]);
  for (const auto& [name, flag] : layer.flags.children()) all.state.set(name, flag);
  return all;
}

}  // namespace

std::string_view Activation::name() const {
  using Function = Tensor (*)(const Tensor&);
#define WEFT_NAMED(function) std::pair<Function, std::string_view>(function, #function)
  // clang-format off
  static constexpr std::array kKnown{
      WEFT_NAMED(identity),   WEFT_NAMED(relu),         WEFT_NAMED(leaky_relu),  WEFT_NAMED(threshold_relu),
      WEFT_NAMED(rrelu),      WEFT_NAMED(relu6),        WEFT_NAMED(elu),         WEFT_NAMED(celu),
      WEFT_NAMED(selu),       WEFT_NAMED(silu),         WEFT_NAMED(swish),       WEFT_NAMED(gelu),
      WEFT_NAMED(gelu_tanh),  WEFT_NAMED(gelu_sigmoid), WEFT_NAMED(mish),        WEFT_NAMED(lisht),
      WEFT_NAMED(tanhshrink), WEFT_NAMED(softsign),     WEFT_NAMED(logsigmoid),  WEFT_NAMED(logcosh),
      WEFT_NAMED(hardtanh),   WEFT_NAMED(hardsigmoid),  WEFT_NAMED(hardswish),   WEFT_NAMED(softshrink),
      WEFT_NAMED(glu),        WEFT_NAMED(softmax),      WEFT_NAMED(log_softmax), WEFT_NAMED(tanh),
      WEFT_NAMED(sigmoid),    WEFT_NAMED(softplus),     WEFT_NAMED(sin)};
  // clang-format on
#undef WEFT_NAMED
  if (!function_) return "identity";
  const Function* held = function_.target<Function>();
  for (const auto& [function, name] : kKnown) {
    if (held != nullptr && *held == function) return name;
  }
  return "function";
}

Layer::Layer(Blueprint&& blueprint) : blueprint_(std::make_shared<const Blueprint>(std::move(blueprint))) {}
Layer::Layer(const Activation& function) : Layer(detail::function_layer(std::string(function.name()), function)) {}
Layer::Layer(const detail::UsersLayer& layer) : Layer(blueprint_for(layer)) {}

const std::string& Layer::description() const { return blueprint_->description; }
const NamedLayers& Layer::children() const { return blueprint_->children; }

Variables Layer::init(const Tensor& key, DType dtype) const {
  return detail::as_layer(description(), [&] { return draw(*blueprint_, key, dtype); });
}

std::pair<Tree, Tree> Layer::apply(const Tree& x, const Tree& params, const Tree& state) const {
  const auto run = [&](const Tree& input, const Tree& own) {
    LayerCall call(*blueprint_, input, own, state);
    Tree output = blueprint_->body(call, input);
    return std::pair{std::move(output), std::move(call.state)};
  };
  using detail::ComputeDType;
  const bool converts = ComputeDType::current() && !params.empty() && children().empty() && !blueprint_->thawed;
  return detail::as_layer(description(), [&] {
    return converts ? run(ComputeDType::convert(x), ComputeDType::convert(params)) : run(x, params);
  });
}

std::pair<Tensor, Tree> Layer::operator()(const Tensor& x, const Tree& params, const Tree& state) const {
  auto [output, next] = apply(x, params, state);
  if (!output.is_tensor()) {
    detail::fail("{}: the output is not one tensor, but {}. Call `apply`, which gives a Tree.", description(),
                 detail::summary(output));
  }
  return {output.at(""), std::move(next)};
}

Tree pack(const std::vector<Tree>& values) {
  Tree packed;
  for (const Tree& value : values) packed.set(std::to_string(packed.children().size()), value);
  return packed;
}

Variables setup(const Tensor& key, const Layer& model, SetupOptions options) {
  if (!is_floating(options.dtype)) detail::fail("nn::setup: parameters must be floating, not {}.", options.dtype);
  return model.init(key, options.dtype);
}

}  // namespace weft::nn
