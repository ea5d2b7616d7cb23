#include "weft/tree/ties.hpp"

#include <atomic>
#include <numeric>

#include "core/fail.hpp"

namespace weft::detail {

namespace {

/// The tensors at or below `branch`, with paths that start there.
NamedLeaves below(const NamedLeaves& tree, const std::string& branch) {
  NamedLeaves part{.places = {}, .leaves = tree.leaves, .paths = tree.paths, .is_trainable = {}};
  for (const auto& [path, leaf] : tree.places) {
    if (!is_within(path, branch)) continue;
    part.places.push_back({path.substr(std::min(path.size(), branch.size() + (branch.empty() ? 0 : 1))), leaf});
  }
  if (part.places.empty()) tree.leaf_at("share_parameters", branch);
  return part;
}

}  // namespace

std::uint64_t new_tie() {
  static std::atomic<std::uint64_t> counter = 1;
  return counter.fetch_add(1, std::memory_order_relaxed);
}

Leaves shared_places(const NamedLeaves& tree, const std::vector<std::vector<std::string>>& groups) {
  std::vector<std::size_t> sources(tree.leaves.size());  // per leaf: the leaf that takes its place
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<const void*> group_of(tree.leaves.size());
  for (const std::vector<std::string>& group : groups) {
    if (group.empty()) continue;
    const NamedLeaves first = below(tree, group[0]);
    for (const std::string& branch : group) {
      const NamedLeaves member = below(tree, branch);
      for (const auto& [path, leaf] : member.places) {
        const NamedLeaves::Place* source = first.find(path);
        if (source == nullptr || member.places.size() != first.places.size()) {
          fail("share_parameters: \"{}\" and \"{}\" do not hold the same names.", group[0], branch);
        }
        if (tree.leaves[leaf].spec() != tree.leaves[source->leaf].spec()) {
          fail("share_parameters: \"{}\" is {}, but \"{}\" is {}.", tree.paths[source->leaf],
               tree.leaves[source->leaf].spec(), tree.paths[leaf], tree.leaves[leaf].spec());
        }
        if (const void* earlier = std::exchange(group_of[leaf], &group); earlier != nullptr && earlier != &group) {
          fail("share_parameters: \"{}\" is in two groups. Make them one.", tree.paths[leaf]);
        }
        // A branch may have ties of its own, which then join more than two leaves.
        const std::size_t replaced = sources[leaf];
        const std::size_t replacement = sources[source->leaf];
        std::ranges::replace(sources, replaced, replacement);
      }
    }
  }

  std::vector<int> uses(tree.leaves.size());
  for (const auto& place : tree.places) ++uses[sources[place.leaf]];
  Leaves leaves = tree.leaves;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (uses[leaf] > 1) leaves[leaf] = tied(leaves[leaf]);
  }
  Leaves places;
  for (const auto& place : tree.places) places.push_back(leaves[sources[place.leaf]]);
  return places;
}

}  // namespace weft::detail
