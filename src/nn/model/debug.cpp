// Each layer's results and gradients pass through a host op that looks for NaN. A layer that was given a NaN leaves
// the blame to its container, so the one that throws is the innermost that made it. That one is run again, op by op.

#include "nn/model/blueprint.hpp"
#include "nn/model/layer_error.hpp"
#include "nn/model/precision.hpp"
#include "transform/leaves.hpp"
#include "transform/nan_origin.hpp"
#include "weft/nn/model.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/transform/custom.hpp"
#include "weft/transform/grad.hpp"
#include "weft/transform/host_op.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::Leaves;

namespace {

/// It has its whole path, since a compiled function throws it outside of every container.
struct NanError : Error {
  using Error::Error;
};

/// `values`, which are computed only once `check(watched)` has returned.
template <class T>
Tree once_checked(const Tree& values, const T& watched, const std::function<void(const T&)>& check) {
  const auto infer = [](std::span<const Spec> inputs) {
    Device device;
    for (const Spec& input : inputs) device = input.device.is_cpu() ? device : input.device;
    return std::vector<Spec>{{{}, DType::boolean, device}};
  };
  const auto run = [check, like = detail::skeleton(watched)](std::span<const Tensor> inputs,
                                                             std::span<Output> outputs) {
    check(detail::unflatten(like, inputs));
    outputs[0].span<bool>()[0] = true;
  };
  const Tensor passed = host_op("debug_mode", infer, run)(detail::flatten(stop_gradient(watched)))[0];
  return tree_map([&](const Tensor& leaf) { return is_inexact(leaf.dtype()) ? where(passed, leaf, 0) : leaf; }, values);
}

std::optional<std::string> path_of_nan(const Tree& tree) {
  for (const auto& [path, leaf] : tree.leaves()) {
    if (detail::has_nan(leaf)) return path;
  }
  return {};
}

/// One layer, as a function from {input, params, state} to {output, state}.
struct Site {
  Layer layer;
  std::string path;
  bool is_outermost;
  std::optional<DType> compute_dtype = detail::ComputeDType::current();

  Tree operator()(const Tree& given) const {
    const detail::ComputeDType setting(compute_dtype);
    const auto [output, state] = layer.apply(given["input"], given["params"], given["state"]);
    return {{"output", output}, {"state", state}};
  }

  detail::FlatFunction flat(const Tree& like) const {
    return [=, this](const Leaves& leaves) { return detail::flatten((*this)(detail::unflatten(like, leaves))); };
  }

  [[noreturn]] void blame(const std::string& cause) const {
    throw NanError(detail::LayerError(path, layer.description(), cause).what());
  }

  void check_forward(const Tree& given, const Tree& results) const {
    if (!path_of_nan(results)) return;
    if (!is_outermost && path_of_nan(given["input"])) return;
    if (const auto old = path_of_nan(given)) blame(fmt::format("\"{}\" already holds a NaN.", *old));
    const std::string op = detail::nan_origin(flat(given), detail::flatten(given));
    blame(fmt::format("{} made a NaN in the forward pass.", op.empty() ? "it" : fmt::format("the op \"{}\"", op)));
  }

  void check_backward(const Tree& given, const Tree& cotangents, const Tree& gradients) const {
    // A scaled float16 loss is meant to overflow now and then.
    if (!path_of_nan(gradients) || compute_dtype == DType::f16) return;
    if (path_of_nan(cotangents)) {
      if (is_outermost) blame("the gradient of its output already holds a NaN, which the loss has made.");
      return;
    }
    const std::string op = detail::nan_origin(flat(given), detail::flatten(given), detail::flatten(cotangents));
    blame(fmt::format("{} made a NaN in the backward pass.",
                      op.empty() ? "it" : fmt::format("the derivative of \"{}\"", op)));
  }
};

Tree checked_call(const Site& site, const Tree& all) {
  const auto forward = [&](const Tree& given) {
    const Tree results = site(given);
    const auto check = [site](const std::array<Tree, 2>& seen) { site.check_forward(seen[0], seen[1]); };
    return std::pair{once_checked<std::array<Tree, 2>>(results, {given, clone(results)}, check), given};
  };
  const auto backward = [site](const Tree& given, const Tree& cotangents) {
    const Tree gradients = vjp(site, given).second(cotangents);
    const auto check = [site](const std::array<Tree, 3>& seen) { site.check_backward(seen[0], seen[1], seen[2]); };
    return once_checked<std::array<Tree, 3>>(gradients, {given, cotangents, gradients}, check);
  };
  return custom_vjp(forward, detail::OwnRule{backward})(all);
}

Layer checking(const Layer& model, const std::string& path, bool is_outermost) {
  Blueprint layer = Blueprint::of(model);
  for (auto& [name, child] : layer.children) child = checking(child, detail::path_of(path, name), false);
  layer.cell = nullptr;
  layer.body = [=, body = layer.body](detail::LayerCall& call, const Tree& x) {
    Blueprint unchecked = call.layer;
    unchecked.body = body;
    const Tree results = checked_call({Layer(std::move(unchecked)), path, is_outermost},
                                      {{"input", x}, {"params", call.params}, {"state", call.state}});
    call.state = results["state"];
    return results["output"];
  };
  return Layer(std::move(layer));
}

}  // namespace

Layer debug_mode(const Layer& model) { return checking(model, "", true); }

}  // namespace weft::nn
