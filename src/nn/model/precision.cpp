#include "nn/model/precision.hpp"

#include "nn/model/blueprint.hpp"
#include "weft/nn/containers.hpp"
#include "weft/tree/parameters.hpp"
#include "weft/tree/paths.hpp"
#include "weft/tree/tools.hpp"

namespace weft {

namespace detail {

namespace {

thread_local std::optional<DType> compute_dtype;

Blueprint in_precision(DType dtype, const nn::Layer& layer, bool converts_input) {
  if (!is_floating(dtype)) fail("AlternatePrecision: the dtype must be floating, not {}.", dtype);
  const auto body = [=](LayerCall& call, const Tree& x) {
    const ComputeDType setting(dtype);
    const Tree before = call.state;
    const Tree output = call.child(0, converts_input ? cast(x, dtype) : x);
    const auto restored = [&](const std::string& path, const Tensor& leaf) {
      const std::optional<Tree> old = before.find(path);
      return old && !trainables(*old).empty() ? cast(leaf, real_dtype(parameter_dtype(*old))) : leaf;
    };
    call.state = tree_map_with_path(restored, call.state);
    const Tree outside = trainables(x).empty() ? nn::pack({call.params, before}) : x;
    return trainables(outside).empty() ? output : cast(output, real_dtype(parameter_dtype(outside)));
  };
  return {.description = fmt::format("AlternatePrecision {}", dtype), .children = {{"", layer}}, .body = body};
}

}  // namespace

ComputeDType::ComputeDType(std::optional<DType> dtype) : outer_(std::exchange(compute_dtype, dtype)) {}
ComputeDType::~ComputeDType() { compute_dtype = outer_; }
std::optional<DType> ComputeDType::current() { return compute_dtype; }
Tree ComputeDType::convert(const Tree& tree) { return compute_dtype ? cast(tree, *compute_dtype) : tree; }

nn::Layer mixed_precision(DType dtype, const nn::Layer& layer) { return nn::Layer(in_precision(dtype, layer, false)); }

}  // namespace detail

nn::AlternatePrecision::AlternatePrecision(DType dtype, const Layer& layer)
    : Layer(detail::in_precision(dtype, layer, true)) {}

}  // namespace weft
