#include "compiler/plan/schedule.hpp"

#include <algorithm>
#include <set>

namespace weft::detail {

namespace {

/// Whether a group reads the input that `update` replaces only point for point, and before it makes `update`.
bool can_overwrite(const Dataflow& flow, const Fusion& fusion, int update) {
  const int group = fusion.group_of[update];
  const bool is_assembled = flow[update].op == Op::concat && !flow[update].is_pointwise();
  if (flow[update].op == Op::result || flow[update].form == Form::total || is_assembled) return false;
  return (!fusion.groups[group].traits.can_fail || flow.fuses_checks) &&
         std::ranges::all_of(flow.users[flow[update].output], [&](User reader) {
           return fusion.group_of[reader.value] != group ||
                  (reader.value <= update && flow.repeated_axes(reader) == 0U &&
                   fusion.reads_reduced(flow, reader.value) == fusion.reduced[update]);
         });
}

/// Whether a scatter can work in the memory of the value that it starts from, once that value's other readers have run.
bool can_scatter_in_place(const Dataflow& flow, const Fusion& fusion, int scatter) {
  const Use& start = flow[scatter].uses[2];
  const Value& base = flow[start.value];
  const auto reads_in_time = [&](User reader) {
    return fusion.group_of[reader.value] != fusion.group_of[scatter] || (reader.value == scatter && reader.use == 2) ||
           flow[scatter].domain().elements() == 1;
  };
  return start.layout.offset == 0 && is_contiguous(start.shape, start.layout.strides) &&
         start.shape.elements() == base.shape.elements() && base.output < 0 &&
         std::ranges::all_of(flow.users[start.value], reads_in_time);
}

/// A scatter may overwrite a temporary. It may overwrite an input only on the way to that input's update.
std::vector<int> scatters_in_place(const Dataflow& flow, const Fusion& fusion) {
  std::vector<int> scatters;
  for (int id = 0; id < flow.size(); ++id) {
    const auto qualifies = [&](int value) {
      return flow[value].form == Form::scatter && can_scatter_in_place(flow, fusion, value);
    };
    if (!qualifies(id)) continue;
    const bool is_new_output = flow[id].output >= flow.update_count;
    int first = id;
    while (flow.is_update(id) && qualifies(flow[first].uses[2].value)) first = flow[first].uses[2].value;
    // An update must not end up in another input, which that input's own update then overwrites.
    const int origin = flow[first].uses[2].value;
    const bool may_stray = flow.is_update(id) && origin < flow.update_count && origin != flow[id].output;
    if (!flow[flow[id].uses[2].value].is_source() && !is_new_output && !may_stray) scatters.push_back(id);
    if (!flow.is_update(id)) continue;
    const bool is_safe = flow.fuses_checks || !fusion.groups[fusion.group_of[first]].traits.can_fail;
    if (origin == flow[id].output && is_safe) scatters.push_back(first);
  }
  return scatters;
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
    if (fusion.groups[group].traits.can_fail && !flow.fuses_checks) checks.push_back(group);
  }

  Edges data(count);
  Edges overwrites(count);
  const auto overwrite = [&](int id, int old) {
    const int group = fusion.group_of[id];
    result.in_place[id] = true;
    for (const User reader : flow.users[old]) overwrites.add(fusion.group_of[reader.value], group);
    for (const int check : checks) overwrites.add(check, group);
  };
  for (int id = 0; id < flow.size(); ++id) {
    for (const Use& use : flow[id].uses) data.add(fusion.group_of[use.value], fusion.group_of[id]);
    if (flow.is_update(id) && flow[id].form != Form::scatter && can_overwrite(flow, fusion, id))
      overwrite(id, flow[id].output);
  }
  for (const int scatter : scatters_in_place(flow, fusion)) overwrite(scatter, flow[scatter].uses[2].value);

  // A product keeps its own place, however late its epilogue was written, so that its operands can be freed.
  const auto rank = [&](int index) {
    const Group& group = fusion.groups[index];
    const bool is_small = group.space.is_small() && group.product < 0 && !flow[group.members.front()].is_compound();
    if (group.traits.can_fail || is_small) return std::pair{-1, index};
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
