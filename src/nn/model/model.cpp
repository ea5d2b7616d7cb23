#include "weft/nn/model.hpp"

#include "nn/model/blueprint.hpp"
#include "tensor/node.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/tree/tools.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::path_of;

namespace {

using Rewrite = std::function<Stateful(const Stateful&, const std::string&)>;

Tree updated(const Tree& before, std::string_view name, const Tree& value, const PathFilter& filter,
             const std::string& path) {
  Tree state = before;
  for (const auto& [own_name, child] : before.children()) {
    const std::string own_path = path_of(path, own_name);
    const bool is_chosen = own_name == name && (filter.accepts(path) || filter.accepts(own_path));
    detail::TreeAccess::make_way(state, own_name) = is_chosen ? value : updated(child, name, value, filter, own_path);
  }
  return state;
}

std::vector<std::string> paths_in(const Tree& tree) {
  std::vector<std::string> paths;
  for (auto& [path, leaf] : tree.leaves()) paths.push_back(std::move(path));
  return paths;
}

Blueprint frozen(const Layer& inner, const std::vector<std::string>& paths) {
  Blueprint layer{"Frozen " + inner.description(), Blueprint::of(inner).traits};
  layer.thawed = inner;
  layer.frozen_paths = paths;
  layer.init = [=](const Tensor& key, DType dtype) {
    const Variables own = inner.init(key, dtype);
    const auto [held, free] = partition(own.params, paths);
    return Variables{free, merge(own.state, held)};
  };
  layer.body = [=](detail::LayerCall& call, const Tree& x) {
    const auto [held, state] = partition(call.state, paths);
    const auto [output, next] = inner.apply(x, merge(call.params, stop_gradient(held)), state);
    call.state = merge(next, held);
    return output;
  };
  return layer;
}

/// As `set_part`, but a child that is left with nothing loses its entry, as if it had never had one.
void replace_part(Tree& tree, const std::string& name, const Tree& part) {
  detail::set_part(tree, name, part);
  if (part.empty() && !name.empty() && tree.contains(name)) tree = partition(tree, name).second;
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.spec() == b.spec() && detail::node_of(a).has_data() && detail::node_of(b).has_data() &&
         all(a == b).item<bool>();
}

Stateful rewritten(const Rewrite& f, Stateful model, const std::string& path) {
  if (model.layer.children().empty()) return f(model, path);
  Blueprint layer = Blueprint::of(model.layer);
  for (auto& [name, child] : layer.children) {
    const Stateful own = rewritten(f, {child, detail::part_of(model.params, name), detail::part_of(model.state, name)},
                                   path_of(path, name));
    child = own.layer;
    replace_part(model.params, name, own.params);
    replace_part(model.state, name, own.state);
  }
  model.layer = Layer(std::move(layer));
  return model;
}

}  // namespace

Tree update_state(const Tree& state, std::string_view name, const Tree& value, const PathFilter& path) {
  for (const std::string& branch : path.paths()) {
    if (state.contains(branch)) continue;
    detail::fail("There is no state at \"{}\". The state is {}.", branch, detail::summary(state));
  }
  return updated(state, name, value, path, "");
}

Tree trainmode(const Tree& state, const PathFilter& path) { return update_state(state, "training", true, path); }
Tree testmode(const Tree& state, const PathFilter& path) { return update_state(state, "training", false, path); }

bool istraining(const Tree& state) {
  return std::ranges::any_of(state.children(), [](const Tree::Child& child) {
    const auto& [name, part] = child;
    return part.is_value() ? name == "training" && part.value("") == Tree::Value(true) : istraining(part);
  });
}

bool has_bias(const Layer& layer) { return Blueprint::of(layer).traits.bias; }
bool has_affine(const Layer& layer) { return Blueprint::of(layer).traits.affine; }
bool has_track_stats(const Layer& layer) { return Blueprint::of(layer).traits.track_stats; }
bool has_train_state(const Layer& layer) { return Blueprint::of(layer).traits.train_state; }

Tensor Stateful::operator()(const Tensor& x, const Tree& other_params) {
  Tensor output;
  std::tie(output, state) = layer(x, other_params, state);
  return output;
}

Tree Stateful::apply(const Tree& x) {
  Tree output;
  std::tie(output, state) = layer.apply(x, params, state);
  return output;
}

Frozen::Frozen(const Layer& layer, const PathFilter& paths)
    : Layer(frozen(layer, paths_in(partition(detail::variables_like(layer).params, paths).first))) {}

Stateful freeze(const Stateful& model, const PathFilter& paths) {
  const auto [held, free] = partition(model.params, paths);
  return {Layer(frozen(model.layer, paths_in(held))), free, merge(model.state, held)};
}

Stateful unfreeze(const Stateful& model) {
  const auto thaw = [](const Stateful& part, const std::string& /*path*/) {
    const Blueprint& layer = Blueprint::of(part.layer);
    if (!layer.thawed) return part;
    const auto [held, state] = partition(part.state, layer.frozen_paths);
    // The placeholders only give the order, which `destructure` depends on.
    const Tree params = merge(part.params, held);
    return unfreeze({*layer.thawed,
                     params.is_tensor() ? params : merge(untied(detail::variables_like(*layer.thawed).params), params),
                     state});
  };
  return layer_map(thaw, model);
}

Stateful layer_map(const Rewrite& f, const Stateful& model) {
  Stateful mapped = rewritten(f, model, "");
  // Each layer's parameters were changed on their own, which unties them.
  const detail::NamedLeaves before = detail::named_leaves(model.params);
  for (const auto& [path, leaf] : before.places) {
    if (path == before.paths[leaf]) continue;
    const std::optional<Tensor> first = find(mapped.params, before.paths[leaf]);
    const std::optional<Tensor> other = find(mapped.params, path);
    if (first && other && are_equal(*first, *other))
      mapped.params = share_parameters(mapped.params, {{before.paths[leaf], path}});
  }
  return mapped;
}

}  // namespace weft::nn
