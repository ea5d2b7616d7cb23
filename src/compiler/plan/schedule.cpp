#include "compiler/plan/schedule.hpp"

#include <algorithm>
#include <set>

namespace weft::detail {

namespace {

/// Whether a group reads the input that `update` replaces only point for point, and before it makes `update`.
bool can_overwrite(const Dataflow& flow, const Fusion& fusion, int update) {
  const int group = fusion.group_of[update];
  if (flow[update].op == Op::result) return false;
  return !fusion.groups[group].can_fail && std::ranges::all_of(flow.users[flow[update].output], [&](User reader) {
    return fusion.group_of[reader.value] != group ||
           (reader.value <= update && flow.repeated_axes(reader) == 0U &&
            fusion.reads_reduced(flow, reader.value) == fusion.reduced[update]);
  });
}

/// A kind of ordering between groups.
struct Edges {
  explicit Edges(std::size_t groups) : followers(groups), waiting_for(groups) {}
  void add(int first, int second) {
    if (first < 0 || first == second) return;
    followers[first].push_back(second);
    ++waiting_for[second];
  }

  std::vector<std::vector<int>> followers;
  std::vector<int> waiting_for;
};

}  // namespace

KernelOrder schedule(const Dataflow& flow, const Fusion& fusion) {
  const int count = static_cast<int>(fusion.groups.size());
  KernelOrder result{{}, std::vector<bool>(flow.values.size(), false)};
  std::vector<int> checks;
  for (int group = 0; group < count; ++group) {
    if (fusion.groups[group].can_fail) checks.push_back(group);
  }

  Edges data(count);
  Edges overwrites(count);
  for (int id = 0; id < flow.size(); ++id) {
    const int group = fusion.group_of[id];
    for (const Use& use : flow[id].uses) data.add(fusion.group_of[use.value], group);
    if (!flow.is_update(id) || !can_overwrite(flow, fusion, id)) continue;
    result.in_place[id] = true;
    for (const User reader : flow.users[flow[id].output]) overwrites.add(fusion.group_of[reader.value], group);
    for (const int check : checks) overwrites.add(check, group);
  }

  // A product keeps its own place, however late its epilogue was written, so that its operands can be freed.
  const auto rank = [&](int index) {
    const Group& group = fusion.groups[index];
    const bool is_small = group.space.is_small() && group.product < 0 && !flow[group.members.front()].is_compound();
    if (group.can_fail || is_small) return std::pair{-1, index};
    return std::pair{group.product >= 0 ? group.product : group.members.front(), index};
  };
  std::set<std::pair<int, int>> ready;
  std::set<std::pair<int, int>> waiting_to_overwrite;
  const auto enqueue = [&](int group) {
    (overwrites.waiting_for[group] == 0 ? ready : waiting_to_overwrite).insert(rank(group));
  };
  for (int group = 0; group < count; ++group) {
    if (data.waiting_for[group] == 0) enqueue(group);
  }

  while (std::ssize(result.order) < count) {
    const bool stuck = ready.empty();
    auto& queue = stuck ? waiting_to_overwrite : ready;
    const int group = queue.extract(queue.begin()).value().second;
    if (stuck) {
      for (const int member : fusion.groups[group].members) result.in_place[member] = false;
    }
    result.order.push_back(group);
    for (const int next : overwrites.followers[group]) {
      if (--overwrites.waiting_for[next] == 0 && waiting_to_overwrite.erase(rank(next)) > 0) enqueue(next);
    }
    for (const int next : data.followers[group]) {
      if (--data.waiting_for[next] == 0) enqueue(next);
    }
  }
  return result;
}

}  // namespace weft::detail
