#include "weft/tree/tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include <map>
#include "core/fail.hpp"
#include "tree/overwrite.hpp"
#include "weft/tree/named.hpp"

namespace weft {

using detail::fail;
using detail::summary;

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

bool has_ties(const Tree& tree) {
  bool found = false;
  detail::for_each_place(tree, [&](const Tensor& place) { found = found || detail::tie_of(place) != 0; });
  return found;
}

struct Printer {
  std::string text;
  std::map<std::uint64_t, std::string> first_paths;  // of each tie

  void print(const std::string& path, const Tree& tree) {
    if (!text.empty()) text += '\n';
    if (!path.empty()) text += path + ": ";
    if (tree.is_value()) {
      text += std::visit([](const auto& value) { return fmt::format("{}", value); }, tree.value(""));
    } else if (tree.is_tensor()) {
      const Tensor leaf = tree.at("");
      text += leaf.defined() ? to_string(leaf.spec()) : "undefined";
      const auto [first, is_first] = first_paths.try_emplace(detail::tie_of(leaf), path);
      if (first->first != 0 && !is_first) text += fmt::format(", tied to {}", first->second);
    } else {
      text += "{}";
    }
  }
};

}  // namespace

std::string detail::summary(const Tree& tree) {
  if (tree.is_tensor()) return "a tensor";
  if (tree.is_value()) return "a plain value";
  if (tree.empty()) return "an empty branch";
  std::vector<std::string_view> names;
  for (const auto& [name, child] : tree.children()) names.push_back(name);
  return fmt::format("a branch with {}", fmt::join(names, ", "));
}

Tree::Tree(std::initializer_list<Child> children) {
  for (const auto& [path, child] : children) {
    if (path.empty()) fail("Tree: a child needs a name.");
    if (contains(path)) fail("Tree: the name \"{}\" is given twice.", path);
    set(path, child);
  }
}

std::span<const Tree::Child> Tree::children() const {
  const auto* children = std::get_if<0>(&content());
  return children != nullptr ? *children : std::span<const Child>();
}

struct Tree::Index {
  std::map<std::string, std::size_t, std::less<>> positions;
};

const Tree* Tree::child(std::string_view name) const {
  const std::span<const Child> all = children();
  if (index_ != nullptr) {
    const auto found = index_->positions.find(name);
    return found != index_->positions.end() ? &all[found->second].second : nullptr;
  }
  const auto found = std::ranges::find(all, name, &Child::first);
  return found != all.end() ? &found->second : nullptr;
}

Tree& Tree::append(std::string_view name, Tree subtree) {
  constexpr std::size_t kWidestUnindexed = 32;
  auto& all = std::get<0>(content_);
  all.emplace_back(name, std::move(subtree));
  witness_ = Tensor();
  if (all.size() > kWidestUnindexed) {
    if (index_.use_count() != 1)
      index_ = index_ != nullptr ? std::make_shared<Index>(*index_) : std::make_shared<Index>();
    for (std::size_t next = index_->positions.size(); next < all.size(); ++next)
      index_->positions.emplace(all[next].first, next);
  }
  return all.back().second;
}

const Tree* Tree::lookup(std::string_view path) const {
  if (has_empty_name(path)) return nullptr;
  if (path.empty()) return this;
  // A child's own name may have dots in it.
  for (std::size_t end = 0; end < path.size();) {
    end = std::min(path.find('.', end + 1), path.size());
    const Tree* first = child(path.substr(0, end));
    if (const Tree* found = first != nullptr ? first->lookup(path.substr(std::min(end + 1, path.size()))) : nullptr)
      return found;
  }
  return nullptr;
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

std::optional<Tree> Tree::find(std::string_view path) const {
  const Tree* found = lookup(path);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

Tree& detail::TreeAccess::make_way(Tree& root, std::string_view path) {
  if (has_empty_name(path)) fail("Tree: the path \"{}\" has an empty name in it.", path);
  if (const Tree* found = root.lookup(path)) return const_cast<Tree&>(*found);
  Tree* tree = &root;
  for (std::string_view rest = path; !rest.empty();) {
    if (tree->is_tensor() || tree->is_value())
      fail("Tree: cannot set \"{}\", because the path leads through {}.", path, summary(*tree));
    const std::string_view name = next_name(rest);
    const Tree* found = tree->child(name);
    tree = found != nullptr ? const_cast<Tree*>(found) : &tree->append(name, Tree());
  }
  return *tree;
}

void detail::TreeAccess::add(Tree& tree, std::string_view path, Tree end) {
  if (tree.is_tensor() || tree.is_value() || path.empty() || has_empty_name(path))
    return tree.set(path, std::move(end));
  std::string_view rest = path;
  const std::string name(next_name(rest));
  Tree* child = const_cast<Tree*>(tree.child(name));
  if (child == nullptr) {
    add(tree.append(name, Tree()), rest, std::move(end));
  } else if (!rest.empty() && (child->is_tensor() || child->is_value())) {
    tree.append(path, std::move(end));
  } else if (!rest.empty() || child->children().empty()) {
    add(*child, rest, std::move(end));
  } else {
    const Tree below = std::exchange(*child, std::move(end));
    for_each_end(below, name, [&](const std::string& longer, const Tree& part) { tree.append(longer, part); });
  }
}

void detail::TreeAccess::note_sorted_branches(Tree& tree) {
  auto* children = std::get_if<0>(&tree.content_);
  if (children == nullptr || children->empty()) return;
  for (auto& [name, child] : *children) note_sorted_branches(child);
  // Python's safetensors puts wider dtypes first.
  const auto is_before = [](const Tree::Child& a, const Tree::Child& b) {
    const auto width = [](const Tree& x) {
      return x.is_tensor() && x.at("").defined() ? size_of(x.at("").dtype()) : 0;
    };
    return a.first < b.first || width(a.second) > width(b.second);
  };
  const auto is_chosen = [&](const Tree::Child& a, const Tree::Child& b) { return !is_before(a, b); };
  tree.is_sorted_by_name_ =
      children->front().first != "0" && std::ranges::adjacent_find(*children, is_chosen) == children->end();
}

void Tree::set(std::string_view path, Tree subtree) & {
  Tree& slot = detail::TreeAccess::make_way(*this, path);
  if (!has_ties(slot)) {
    slot = std::move(subtree);
    return;
  }
  Tree changed = *this;
  detail::TreeAccess::make_way(changed, path) = std::move(subtree);
  *this = detail::following_ties("Tree::set", *this, std::move(changed), detail::WholeTie::goes);
}

std::vector<std::pair<std::string, Tensor>> Tree::leaves() const {
  detail::NamedLeaves named = detail::named_leaves(*this);
  std::vector<std::pair<std::string, Tensor>> all;
  detail::for_each_place(
      *this, [&](const Tensor& place) { all.emplace_back(std::move(named.places[all.size()].path), place); });
  return all;
}

std::string to_string(const Tree& tree) {
  Printer printer;
  detail::for_each_end(tree, "", [&](const std::string& path, const Tree& end) { printer.print(path, end); });
  return std::move(printer.text);
}

std::ostream& operator<<(std::ostream& out, const Tree& tree) { return out << to_string(tree); }

}  // namespace weft
