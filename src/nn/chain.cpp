#include "weft/nn/chain.hpp"

#include <set>
#include <typeinfo>

#include "nn/layer_error.hpp"
#include "weft/ops/random.hpp"

namespace weft::nn {

namespace {

Tree part_of(const Tree& tree, const std::string& name) { return tree.find(name).value_or(Tree()); }

void set_unless_empty(Tree& tree, const std::string& name, Tree part) {
  if (!part.empty()) tree.set(name, std::move(part));
}

/// Adds the child's name to Weft's errors. Exceptions of users' own types pass unchanged.
auto within(const std::string& name, const auto& action) {
  try {
    return action();
  } catch (const detail::LayerError& error) {
    throw error.inside(name);
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error)) throw;
    throw detail::LayerError("", "", error.what()).inside(name);
  }
}

}  // namespace

Chain::Chain(std::initializer_list<Listed> children) {
  for (const Listed& child : children) children_.emplace_back(std::to_string(children_.size()), child.layer);
}

Chain::Chain(const std::vector<Layer>& children) {
  for (const Layer& child : children) children_.emplace_back(std::to_string(children_.size()), child);
}

Chain Chain::named(std::vector<std::pair<std::string, Layer>> children) {
  std::set<std::string_view> names;
  for (const auto& [name, child] : children) {
    if (name.empty() || name.find('.') != std::string::npos || !names.insert(name).second) {
      detail::fail("Chain: \"{}\" cannot name a child. Names must be distinct, not empty, and without dots.", name);
    }
  }
  Chain chain;
  chain.children_ = std::move(children);
  return chain;
}

Variables Chain::init(const Tensor& key, DType dtype) const {
  const Tensor keys = random::split(key, std::ssize(children_));
  Variables all;
  std::int64_t position = 0;
  for (const auto& child : children_) {
    Variables own = within(child.first, [&] { return child.second.init(keys[position++], dtype); });
    set_unless_empty(all.params, child.first, std::move(own.params));
    set_unless_empty(all.state, child.first, std::move(own.state));
  }
  return all;
}

std::pair<Tensor, Tree> Chain::operator()(const Tensor& x, const Tree& params, const Tree& state) const {
  Tensor value = x;
  Tree next_state = state;
  for (const auto& child : children_) {
    const std::string& name = child.first;
    auto [output, own_state] =
        within(name, [&] { return child.second(value, part_of(params, name), part_of(state, name)); });
    value = std::move(output);
    set_unless_empty(next_state, name, std::move(own_state));
  }
  return {value, next_state};
}

}  // namespace weft::nn
