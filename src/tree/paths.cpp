#include "weft/tree/paths.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "tree/overwrite.hpp"
#include "weft/tree/ties.hpp"

namespace weft {

using detail::fail;

namespace {

bool is_leaf(const Tree& tree) { return tree.is_tensor() || tree.is_value(); }

Tree merged(const Tree& a, const Tree& b, const std::string& path) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  if (is_leaf(a) && is_leaf(b) && !path.empty()) return b;
  if (is_leaf(a) || is_leaf(b)) {
    fail("merge: at {} the first tree has {}, and the second has {}.",
         path.empty() ? "the root" : fmt::format("\"{}\"", path), detail::summary(a), detail::summary(b));
  }
  Tree both = a;
  for (const auto& [name, child] : b.children()) {
    std::string longer = path;
    detail::extend_path(longer, name);
    if (!both.contains(name)) detail::TreeAccess::add(both, name, Tree());
    Tree& slot = detail::TreeAccess::make_way(both, name);
    slot = merged(slot, child, longer);
  }
  return both;
}

}  // namespace

bool PathFilter::accepts(const std::string& path) const {
  if (predicate_) return predicate_(path);
  return std::ranges::any_of(paths_, [&](const std::string& branch) { return detail::is_within(path, branch); });
}

detail::Flags detail::choose_leaves(std::string_view caller, const PathFilter& filter, const NamedLeaves& tree) {
  for (const std::string& branch : filter.paths()) {
    const auto lies_there = [&](const NamedLeaves::Place& place) { return is_within(place.path, branch); };
    if (!branch.empty() && std::ranges::none_of(tree.places, lies_there)) tree.leaf_at(caller, branch);
  }
  Flags chosen(tree.leaves.size());
  for (const auto& [path, leaf] : tree.places) chosen[leaf] = chosen[leaf] || filter.accepts(path);
  return chosen;
}

Tree detail::tree_of(const NamedLeaves& named, bool is_sorted_by_name) {
  Leaves leaves = named.leaves;
  for (const auto& [path, leaf] : named.places) {
    if (path != named.paths[leaf]) leaves[leaf] = tied(leaves[leaf]);
  }
  Tree tree;
  for (const auto& [path, leaf] : named.places) TreeAccess::add(tree, path, leaves[leaf]);
  if (is_sorted_by_name) TreeAccess::note_sorted_branches(tree);
  TreeAccess::is_sorted_by_name(tree) = is_sorted_by_name;
  return tree;
}

Tree to_tree(const Tree& tree) {
  return detail::tree_of(detail::named_leaves(tree), detail::TreeAccess::is_sorted_by_name(tree));
}

Tree merge(const Tree& a, const Tree& b) {
  return detail::following_ties("merge", a, merged(a, b, ""), detail::WholeTie::stays);
}

std::pair<Tree, Tree> partition(const Tree& tree, const PathFilter& filter) {
  for (const std::string& path : filter.paths()) static_cast<void>(tree[path]);
  std::set<std::uint64_t> chosen_ties;
  for (const auto& [path, leaf] : tree.leaves()) {
    if (detail::tie_of(leaf) != 0 && filter.accepts(path)) chosen_ties.insert(detail::tie_of(leaf));
  }
  std::pair<Tree, Tree> parts;
  detail::for_each_end(tree, "", [&](const std::string& path, const Tree& end) {
    const bool follows = end.is_tensor() && chosen_ties.contains(detail::tie_of(end.at("")));
    detail::TreeAccess::add(follows || filter.accepts(path) ? parts.first : parts.second, path, end);
  });
  if (detail::TreeAccess::is_sorted_by_name(tree)) {
    for (Tree* part : {&parts.first, &parts.second}) detail::TreeAccess::note_sorted_branches(*part);
  }
  return parts;
}

Tree select_children(const Tree& tree, const std::vector<std::int64_t>& positions) {
  const std::int64_t count = std::ssize(tree.children());
  Tree selected;
  for (const std::int64_t position : positions) {
    if (position < -count || position >= count) {
      fail("select_children: there is no child {} in {}.", position, detail::summary(tree));
    }
    const auto& [name, child] = tree.children()[position < 0 ? position + count : position];
    if (selected.contains(name)) fail("select_children: the child \"{}\" is selected twice.", name);
    selected.set(name, child);
  }
  return selected;
}

}  // namespace weft
