#include "weft/tree/tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "core/fail.hpp"
#include "weft/tree/flatten.hpp"

namespace weft {

using detail::fail;

namespace {

/// Removes the first name from `path`, and returns it.
std::string_view next_name(std::string_view& path) {
  const std::string_view name = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(name.size() + 1, path.size()));
  return name;
}

bool has_empty_name(std::string_view path) {
  return path.starts_with('.') || path.ends_with('.') || path.find("..") != std::string_view::npos;
}

std::string summary(const Tree& tree) {
  if (tree.is_tensor()) return "a tensor";
  if (tree.is_value()) return "a plain value";
  if (tree.empty()) return "an empty branch";
  std::vector<std::string_view> names;
  for (const auto& [name, child] : tree.children()) names.push_back(name);
  return fmt::format("a branch with {}", fmt::join(names, ", "));
}

void print(const Tree& tree, const std::string& path, std::string& text) {
  for (const auto& [name, child] : tree.children())
    print(child, path.empty() ? name : fmt::format("{}.{}", path, name), text);
  if (!tree.children().empty()) return;
  if (!text.empty()) text += '\n';
  if (!path.empty()) text += path + ": ";
  if (tree.is_value()) {
    text += std::visit([](const auto& value) { return fmt::format("{}", value); }, tree.value(""));
  } else if (tree.is_tensor()) {
    text += tree.at("").defined() ? to_string(tree.at("").spec()) : "undefined";
  } else {
    text += "{}";
  }
}

}  // namespace

Tree::Tree(std::initializer_list<Child> children) {
  for (const auto& [path, child] : children) {
    if (path.empty()) fail("Tree: a child needs a name.");
    if (contains(path)) fail("Tree: the name \"{}\" is given twice.", path);
    set(path, child);
  }
}

std::span<const Tree::Child> Tree::children() const {
  const auto* children = std::get_if<0>(&content_);
  return children != nullptr ? *children : std::span<const Child>();
}

const Tree* Tree::lookup(std::string_view path) const {
  if (has_empty_name(path)) return nullptr;
  const Tree* tree = this;
  while (!path.empty()) {
    const std::span<const Child> children = tree->children();
    const auto child = std::ranges::find(children, next_name(path), &Child::first);
    if (child == children.end()) return nullptr;
    tree = &child->second;
  }
  return tree;
}

const Tree& Tree::require(std::string_view path) const {
  if (const Tree* found = lookup(path)) return *found;
  std::string_view parent = path;
  do {
    parent = parent.substr(0, parent.find('.') == std::string_view::npos ? 0 : parent.rfind('.'));
  } while (!contains(parent));
  fail("Tree: there is nothing at \"{}\". {} is {}.", path, parent.empty() ? "The tree" : fmt::format("\"{}\"", parent),
       summary(*lookup(parent)));
}

bool Tree::contains(std::string_view path) const { return lookup(path) != nullptr; }

Tree Tree::operator[](std::string_view path) const { return require(path); }

Tensor Tree::at(std::string_view path) const {
  const Tree& found = require(path);
  if (!found.is_tensor()) fail("Tree: \"{}\" is not a tensor, but {}.", path, summary(found));
  return std::get<Tensor>(found.content_);
}

Tree::Value Tree::value(std::string_view path) const {
  const Tree& found = require(path);
  if (!found.is_value()) fail("Tree: \"{}\" is not a plain value, but {}.", path, summary(found));
  return std::get<Value>(found.content_);
}

void Tree::set(std::string_view path, Tree subtree) & {
  if (has_empty_name(path)) fail("Tree: the path \"{}\" has an empty name in it.", path);
  Tree* tree = this;
  for (std::string_view rest = path; !rest.empty();) {
    auto* children = std::get_if<0>(&tree->content_);
    if (children == nullptr) fail("Tree: cannot set \"{}\", because the path leads through {}.", path, summary(*tree));
    const std::string_view name = next_name(rest);
    const auto child = std::ranges::find(*children, name, &Child::first);
    tree = child != children->end() ? &child->second : &children->emplace_back(name, Tree()).second;
  }
  *tree = std::move(subtree);
}

std::vector<std::pair<std::string, Tensor>> Tree::leaves() const {
  std::vector<std::string> paths = detail::leaf_paths(*this);
  std::vector<std::pair<std::string, Tensor>> result;
  detail::for_each_leaf(*this, [&](const Tensor& leaf) { result.emplace_back(std::move(paths[result.size()]), leaf); });
  return result;
}

std::string to_string(const Tree& tree) {
  std::string text;
  print(tree, "", text);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Tree& tree) { return out << to_string(tree); }

}  // namespace weft
