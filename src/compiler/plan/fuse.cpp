// Fusion takes two linear passes, and neither can make a cycle.
//
// 1. From the last value to the first, each joins the earliest group that uses it. Every other user runs later, so
//    it can read a stored copy.
// 2. From the first group to the last, each merges into its one deepest dependency. Everything else that it needs is
//    shallower, so is ready by then. This joins siblings, such as a softmax and its gradient.

#include "compiler/plan/fuse.hpp"

#include <algorithm>
#include <map>

namespace weft::detail {

namespace {

constexpr std::size_t kMaxMembers = 256;

IterationSpace space_of(const Value& value) {
  IterationSpace space;
  for (int axis = 0; axis < value.domain().rank(); ++axis) {
    if (value.domain()[axis] == 1) continue;
    if (value.is_reduction() && has_axis(value.attributes.as<ReducedAxes>().axes, axis))
      space.axes |= axis_bit(space.domain.rank());
    space.domain.push_back(value.domain()[axis]);
  }
  return space;
}

class Fuser {
 public:
  Fuser(const Dataflow& flow, const Target& target) : flow_(flow), target_(target) {
    fusion_.group_of.assign(flow.values.size(), -1);
    fusion_.reduced.assign(flow.values.size(), false);
  }

  Fusion run() {
    find_row_origins();
    for (int id = flow_.size() - 1; id >= 0; --id) {
      if (!flow_[id].is_source() && flow_[id].op != Op::result && !join_earliest_user(id)) start_group(id);
    }
    merge_into_dependencies();

    std::erase_if(fusion_.groups, [](const Group& group) { return group.members.empty(); });
    std::ranges::reverse(fusion_.groups);
    for (int index = 0; index < std::ssize(fusion_.groups); ++index) {
      std::ranges::sort(fusion_.groups[index].members);
      for (const int member : fusion_.groups[index].members) fusion_.group_of[member] = index;
    }
    return std::move(fusion_);
  }

 private:
  /// Whether a kernel can go on to use the results of its reductions.
  bool can_reuse_rows(const IterationSpace& space) const {
    return extent(space.domain, space.axes) <= target_.max_fused_row &&
           (target_.fuses_after_any_axes || space.axes == axis_bit(space.domain.rank() - 1));
  }

  bool takes_epilogue(Op op) const {
    return op == Op::matmul || (target_.fuses_after_convolution && (op == Op::conv || op == Op::conv_input));
  }

  bool is_region(const Group& group) const { return group.product >= 0 || flow_[group.members.front()].is_pointwise(); }

  void find_row_origins() {
    row_origin_.assign(flow_.values.size(), -1);
    for (int id = 0; id < flow_.size(); ++id) {
      if (flow_[id].is_reduction()) row_origin_[id] = id;
      if (kind_of(flow_[id].op) != OpKind::elementwise) continue;
      for (int use = 0; use < std::ssize(flow_[id].uses); ++use) {
        const int origin = row_origin_[flow_[id].uses[use].value];
        if (origin >= 0 && flow_.repeated_axes({id, use}) == 0U) row_origin_[id] = std::max(row_origin_[id], origin);
      }
    }
  }

  int count_loads(int id) const {
    const auto loads = [&](const Use& use) { return flow_[use.value].op != Op::fill; };
    return static_cast<int>(std::ranges::count_if(flow_[id].uses, loads));
  }

  void add_member(int index, int id, bool reduced) {
    Group& group = fusion_.groups[index];
    group.members.push_back(id);
    if (takes_epilogue(flow_[id].op)) group.product = id;
    fusion_.group_of[id] = index;
    fusion_.reduced[id] = reduced;
  }

  void start_group(int id) {
    const Value& value = flow_[id];
    const auto index = static_cast<int>(fusion_.groups.size());
    fusion_.groups.push_back(
        {.space = space_of(value), .can_fail = can_fail(value.op, value.attributes), .accesses = count_loads(id) + 1});
    add_member(index, id, value.is_reduction());
    while (++id < flow_.size() && flow_[id].op == Op::result) add_member(index, id, false);
  }

  /// Whether `user` needs its operand as a reduced step or a full one; empty if it cannot take it from its own kernel.
  std::optional<bool> needs_reduced(User user, bool user_reads_reduced, const IterationSpace& space) const {
    const std::optional<AxisMask> repeated = flow_.repeated_axes(user);
    if (repeated == 0U) return user_reads_reduced;
    if (repeated == space.axes && !user_reads_reduced) return true;
    return std::nullopt;
  }

  bool join_earliest_user(int id) {
    const Value& value = flow_[id];
    // A check is a kernel of its own, so that it can run before anything is overwritten.
    if (flow_.users[id].empty() || value.op == Op::require) return false;
    if (!value.is_pointwise() && !takes_epilogue(value.op)) return false;

    int index = 0;
    for (const User user : flow_.users[id]) index = std::max(index, fusion_.group_of[user.value]);
    Group& group = fusion_.groups[index];

    // A group that reduces nothing yet may take on the space of a reduction that this value comes from.
    IterationSpace space = group.space;
    if (space.axes == 0 && row_origin_[id] >= 0) {
      const IterationSpace origin = space_of(flow_[row_origin_[id]]);
      if (origin.domain == space.domain) space = origin;
    }
    std::optional<bool> reduced;
    int uses_inside = 0;
    for (const User user : flow_.users[id]) {
      if (fusion_.group_of[user.value] != index) continue;
      const std::optional<bool> needed = needs_reduced(user, fusion_.reads_reduced(flow_, user.value), space);
      if (!needed || (reduced && reduced != needed)) return false;
      reduced = needed;
      ++uses_inside;
    }
    const bool stored = value.output >= 0 || uses_inside < std::ssize(flow_.users[id]);
    const int accesses = group.accesses + count_loads(id) - uses_inside + (stored ? 1 : 0);
    if (group.members.size() >= kMaxMembers || accesses > target_.max_accesses) return false;

    // A group that is all at the size of this reduction's result becomes its tail.
    const bool becomes_tail = value.is_reduction() && reduced == false && space.axes == 0;
    if (becomes_tail) space = space_of(value);
    const bool is_reduced = reduced == true || becomes_tail;
    if (value.is_reduction() && (!is_reduced || space != space_of(value))) return false;
    if (is_reduced && (group.product >= 0 || !can_reuse_rows(space))) return false;
    if (takes_epilogue(value.op) && (group.product >= 0 || space.axes != 0)) return false;
    // A sum over the batch is a dead end. What others need too does better to stay with its own producers.
    if (stored && !is_reduced && has_axis(space.axes, 0)) return false;

    if (becomes_tail) {
      for (const int member : group.members) fusion_.reduced[member] = true;
    }
    group.space = space;
    group.accesses = accesses;
    add_member(index, id, is_reduced);
    return true;
  }

  bool merge(int from_index, int into_index) {
    Group& from = fusion_.groups[from_index];
    Group& into = fusion_.groups[into_index];
    if (!is_region(from) || !is_region(into) || from.can_fail || into.can_fail || from.product >= 0) return false;
    if (from.members.size() + into.members.size() > kMaxMembers) return false;
    if (from.accesses + into.accesses > target_.max_accesses) return false;

    const bool as_tail = into.space.axes != 0 && from.space == IterationSpace{into.space.reduced()};
    const IterationSpace space{into.space.domain, into.space.axes | from.space.axes};
    if (!as_tail && from.space.domain != space.domain) return false;
    if (into.space.axes != 0 && from.space.axes != 0 && from.space != into.space) return false;
    if (into.product >= 0 && space.axes != 0) return false;

    for (const int member : from.members) {
      const bool reads_reduced = as_tail || fusion_.reads_reduced(flow_, member);
      for (int use = 0; use < std::ssize(flow_[member].uses); ++use) {
        const int operand = flow_[member].uses[use].value;
        if (fusion_.group_of[operand] != into_index) continue;
        const bool reduced = fusion_.reduced[operand];
        if (needs_reduced({member, use}, reads_reduced, space) != reduced) return false;
        if (reduced && !can_reuse_rows(space)) return false;
      }
    }

    into.space = space;
    into.accesses += from.accesses;
    for (const int member : from.members) add_member(into_index, member, as_tail || fusion_.reduced[member]);
    from.members.clear();
    return true;
  }

  void merge_into_dependencies() {
    std::vector<int> depth(fusion_.groups.size(), 0);
    std::map<std::pair<int, std::int64_t>, int> small_groups;  // by depth and size
    for (int index = static_cast<int>(fusion_.groups.size()) - 1; index >= 0; --index) {
      const Group& group = fusion_.groups[index];
      int deepest = -1;  // negative if there is none, or a tie
      for (const int member : group.members) {
        for (const Use& use : flow_[member].uses) {
          const int other = fusion_.group_of[use.value];
          if (other < 0 || other == index || other == deepest || depth[other] + 1 < depth[index]) continue;
          deepest = depth[other] + 1 > depth[index] ? other : -1;
          depth[index] = depth[other] + 1;
        }
      }
      if (deepest >= 0 && merge(index, deepest)) continue;

      // Groups of equal depth are independent. Small ones, such as those on hyperparameters, share a kernel.
      if (group.space.is_small() && group.product < 0 && !group.can_fail && is_region(group)) {
        const auto [earlier, is_first] = small_groups.try_emplace({depth[index], group.space.domain.elements()}, index);
        if (!is_first && !merge(index, earlier->second)) earlier->second = index;
      }
    }
  }

  const Dataflow& flow_;
  const Target& target_;
  Fusion fusion_;
  std::vector<int> row_origin_;  // per value: the last reduction that it follows from point for point
};

}  // namespace

Fusion fuse(const Dataflow& flow, const Target& target) { return Fuser(flow, target).run(); }

}  // namespace weft::detail
