#include "weft/nn/chain.hpp"

#include "nn/model/blueprint.hpp"
#include "nn/model/layer_error.hpp"

namespace weft::nn {

namespace {

detail::Blueprint chain_of(NamedLayers children) {
  const auto body = [](detail::LayerCall& call, const Tree& x) {
    Tree value = x;
    for (std::size_t position = 0; position < call.layer.children.size(); ++position)
      value = call.child(position, value);
    return value;
  };
  return {.description = "Chain", .children = std::move(children), .body = body};
}

NamedLayers children_of(const auto& list) {
  if (list.size() == 1 && list.begin()->is_chain) return list.begin()->layer.children();
  std::vector<Layer> layers;
  for (const auto& listed : list) layers.push_back(listed.layer);
  return detail::named_by_position(layers);
}

}  // namespace

Chain::Chain(detail::Blueprint&& blueprint) : Layer(std::move(blueprint)) {}
Chain::Chain() : Chain(chain_of({})) {}
Chain::Chain(std::initializer_list<Listed> children) : Chain(chain_of(children_of(children))) {}
Chain::Chain(const std::vector<Layer>& children) : Chain(chain_of(detail::named_by_position(children))) {}

Chain Chain::named(NamedLayers children) {
  detail::check_names("Chain", children);
  return Chain(chain_of(std::move(children)));
}

Layer Chain::operator[](std::int64_t position) const {
  if (position < -size() || position >= size()) {
    detail::fail("Chain: the position {} is out of range for {} children.", position, size());
  }
  return children()[position < 0 ? position + size() : position].second;
}

Layer Chain::operator[](std::string_view name) const {
  return detail::as_layer("Chain", [&] { return children()[detail::position_of(children(), name)].second; });
}

Chain Chain::slice(std::int64_t start, std::int64_t stop) const {
  const auto at = [&](std::int64_t bound) {
    return children().begin() + std::clamp<std::int64_t>(bound < 0 ? bound + size() : bound, 0, size());
  };
  return named(NamedLayers(at(start), std::max(at(start), at(stop))));
}

}  // namespace weft::nn
