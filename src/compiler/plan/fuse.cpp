// Fusion takes three linear passes, and none can make a cycle.
//
// 1. From the last value to the first, each joins the earliest group that uses it. Every other user runs later, so
//    it can read a stored copy.
// 2. From the first group to the last, each merges into its deepest dependencies. Everything else that it needs is
//    shallower, so is ready by then. This joins siblings, such as a softmax and its gradient.
// 3. From the deepest group to the shallowest, each merges into its one shallowest user.

#include "compiler/plan/fuse.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace weft::detail {

namespace {

/// The most values in a kernel for the interpreter or a GPU, and in generated code. Each segment of a kernel with
/// concats has code of its own.
constexpr std::size_t kMaxMembers = 256;
constexpr std::size_t kMaxGeneratedMembers = 1 << 14;
constexpr std::size_t kMaxMembersOfAllSegments = 1 << 11;
constexpr int kMaxFormulas = 256;

IterationSpace space_of(const Value& value) {
  IterationSpace space;
  for (int axis = 0; axis < value.domain().rank(); ++axis) {
    if (value.domain()[axis] == 1) continue;
    if (value.reduces_rows() && has_axis(value.attributes.as<ReducedAxes>().axes, axis))
      space.axes |= axis_bit(space.domain.rank());
    space.domain.push_back(value.domain()[axis]);
  }
  return space;
}

Traits operator|(Traits a, const Traits& b) {
  a.cuts.insert(b.cuts.begin(), b.cuts.end());
  return {a.needs_interpreter || b.needs_interpreter,
          a.needs_generation || b.needs_generation,
          a.has_total || b.has_total,
          a.can_fail || b.can_fail,
          std::max(a.scatter, b.scatter),
          std::min(a.precedes, b.precedes),
          std::max(a.follows, b.follows),
          a.formulas + b.formulas,
          std::move(a.cuts)};
}

class Fuser {
 public:
  Fuser(const Dataflow& flow, const Target& target)
      : flow_(flow), target_(target), generates_(target.generated_vector_bytes > 0) {
    fusion_.group_of.assign(flow.values.size(), -1);
    fusion_.reduced.assign(flow.values.size(), false);
  }

  Fusion run() {
    find_row_origins();
    find_scatters();
    for (int id = flow_.size() - 1; id >= 0; --id) {
      if (!flow_[id].is_source() && flow_[id].op != Op::result && !join_earliest_user(id)) start_group(id);
    }
    merge_into_dependencies();
    if (generates_) merge_into_users();

    std::erase_if(fusion_.groups, [](const Group& group) { return group.members.empty(); });
    std::ranges::reverse(fusion_.groups);
    for (int index = 0; index < std::ssize(fusion_.groups); ++index) {
      std::ranges::sort(fusion_.groups[index].members);
      for (const int member : fusion_.groups[index].members) fusion_.group_of[member] = index;
    }
    return std::move(fusion_);
  }

 private:
  Traits traits_of(int id) const {
    const Value& value = flow_[id];
    Traits traits{.needs_interpreter = !value.can_be_generated,
                  .needs_generation = value.form != Form::plain,
                  .has_total = value.form == Form::total,
                  .can_fail = can_fail(value.op, value.attributes),
                  .scatter = value.form == Form::scatter ? id : -1,
                  .follows = last_scatter_[id],
                  .formulas = value.op >= Op::floor ? 1 : 0};
    if (value.op == Op::gather && first_overwriter_[value.uses[0].value] >= 0)
      traits.precedes = first_overwriter_[value.uses[0].value];
    if (value.form != Form::pieces) return traits;
    for (const Box& box : *value.boxes) {
      for (const Bound& bound : box) {
        if (bound.begin > 0) traits.cuts.emplace(bound.axis, bound.begin);
      }
    }
    return traits;
  }

  void find_scatters() {
    last_scatter_.assign(flow_.values.size(), -1);
    first_overwriter_.assign(flow_.values.size(), -1);
    for (int id = 0; id < flow_.size(); ++id) {
      for (const Use& use : flow_[id].uses) {
        const bool is_scatter = flow_[use.value].form == Form::scatter;
        last_scatter_[id] = std::max(last_scatter_[id], is_scatter ? use.value : last_scatter_[use.value]);
      }
      if (flow_[id].form == Form::scatter && first_overwriter_[flow_[id].uses[2].value] < 0)
        first_overwriter_[flow_[id].uses[2].value] = id;
    }
  }

  /// Whether a kernel can go on to use the results of its reductions.
  bool can_reuse_rows(const IterationSpace& space) const {
    return extent(space.domain, space.axes) <= target_.max_fused_row &&
           (target_.fuses_after_any_axes || space.axes == axis_bit(space.domain.rank() - 1));
  }

  bool takes_epilogue(Op op) const {
    return op == Op::matmul || (target_.fuses_after_convolution && (op == Op::conv || op == Op::conv_input));
  }

  bool is_region(const Group& group) const { return group.product >= 0 || flow_[group.members.front()].is_pointwise(); }

  /// Whether one kernel can hold all this.
  bool fits(const Traits& traits, const IterationSpace& space, bool has_product, std::size_t members,
            int accesses) const {
    if (traits.follows >= traits.precedes) return false;
    if (traits.needs_generation && (traits.needs_interpreter || has_product)) return false;
    if (traits.needs_generation && space.axes != 0 && (traits.scatter >= 0 || !can_reuse_rows(space))) return false;
    // A kernel that can fail runs on one thread, as does one with a scatter.
    const bool is_brief = traits.scatter >= 0 || space.domain.elements() <= 1 << 14;
    if (traits.can_fail && (!flow_.fuses_checks || has_product || !is_brief)) return false;
    if (!generates_ || traits.needs_interpreter || has_product)
      return members <= kMaxMembers && accesses <= target_.max_accesses;
    if (traits.formulas > kMaxFormulas) return false;
    std::array<std::size_t, kMaxRank> cuts{};
    for (const auto& [axis, position] : traits.cuts) ++cuts[axis];
    for (const std::size_t count : cuts) members *= count + 1;
    return members <= (traits.cuts.empty() ? kMaxGeneratedMembers : kMaxMembersOfAllSegments);
  }

  /// A scatter can only work in place if its own kernel does not read what it overwrites. A single point reads first.
  bool reads_scattered(int id, int scatter) const {
    if (scatter < 0 || flow_[scatter].domain().elements() == 1) return false;
    return std::ranges::count(flow_[id].uses, flow_[scatter].uses[2].value, &Use::value) > 0;
  }

  void find_row_origins() {
    row_origin_.assign(flow_.values.size(), -1);
    for (int id = 0; id < flow_.size(); ++id) {
      if (flow_[id].reduces_rows()) row_origin_[id] = id;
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
    fusion_.groups.push_back({.space = space_of(value), .traits = traits_of(id), .accesses = count_loads(id) + 1});
    add_member(index, id, value.reduces_rows());
    while (++id < flow_.size() && flow_[id].op == Op::result) add_member(index, id, false);
  }

  /// Whether `user` needs its operand as a reduced step or a full one; empty if it cannot take it from its own kernel.
  std::optional<bool> needs_reduced(User user, bool user_reads_reduced, const IterationSpace& space) const {
    const std::optional<AxisMask> repeated = flow_.repeated_axes(user);
    if (repeated == 0U) return user_reads_reduced;
    if (repeated == space.axes && !user_reads_reduced) return true;
    return std::nullopt;
  }

  /// In generated code, the slope of a tanh costs least beside the tanh. It is then stored in place of their argument.
  bool belongs_with_tanh(int id) const {
    if (!generates_ || flow_[id].op != Op::tanh_slope) return false;
    const int x = flow_[id].uses[1].value;
    const auto is_whole = [&](User user) { return flow_.repeated_axes(user) == 0U; };
    return flow_[flow_[id].uses[0].value].op == Op::tanh && flow_[x].is_pointwise() && flow_[x].can_be_generated &&
           flow_.users[x].size() == 2 && std::ranges::all_of(flow_.users[x], is_whole);
  }

  /// A row's sum does better beside such a total than after it, since what both add up then need not be stored.
  bool waits_for_total(const Group& group, const Shape& domain) const {
    const auto is_total = [&](const Use& use) {
      return flow_[use.value].form == Form::total && flow_[use.value].domain() == domain;
    };
    return std::ranges::any_of(group.members, [&](int id) { return std::ranges::any_of(flow_[id].uses, is_total); });
  }

  bool join_earliest_user(int id) {
    const Value& value = flow_[id];
    if (flow_.users[id].empty() || (!value.is_pointwise() && !takes_epilogue(value.op))) return false;
    if (belongs_with_tanh(id)) return false;
    // Unless checks fuse, each is a kernel of its own, so that it can run before anything is overwritten.
    if (value.op == Op::require && !flow_.fuses_checks) return false;

    int index = 0;
    for (const User user : flow_.users[id]) index = std::max(index, fusion_.group_of[user.value]);
    Group& group = fusion_.groups[index];

    // If this value follows from a reduction over the group's own domain, that reduction may join later. The group
    // takes its axes now, so that this value can be a reduced step.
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

    // If the group works on this reduction's result, all of its members become reduced steps: the reduction's tail.
    const bool becomes_tail = value.reduces_rows() && reduced == false && space.axes == 0;
    if (becomes_tail) space = space_of(value);
    const bool is_reduced = reduced == true || becomes_tail;
    if (value.reduces_rows() && (!is_reduced || space != space_of(value))) return false;
    if (is_reduced && (group.product >= 0 || !can_reuse_rows(space) || value.form != Form::plain)) return false;
    if (becomes_tail && (group.traits.needs_generation || waits_for_total(group, value.domain()))) return false;
    if (takes_epilogue(value.op) && (group.product >= 0 || space.axes != 0)) return false;
    // Nothing more can follow a sum over the batch in its kernel. So a value that others need too stays with its
    // producers, where it may become an epilogue.
    if (stored && !is_reduced && (has_axis(space.axes, 0) || group.traits.has_total)) return false;

    Traits traits = group.traits | traits_of(id);
    const bool has_product = group.product >= 0 || takes_epilogue(value.op);
    // The members that compute a lone check's operands belong with it.
    Traits checked = traits;
    checked.can_fail = value.op == Op::require || (traits.can_fail && has_product && flow_.fuses_checks);
    if (!fits(checked, space, has_product, group.members.size() + 1, accesses) || reads_scattered(id, traits.scatter))
      return false;

    if (becomes_tail) {
      for (const int member : group.members) fusion_.reduced[member] = true;
    }
    group.space = space;
    group.traits = std::move(traits);
    group.accesses = accesses;
    add_member(index, id, is_reduced);
    return true;
  }

  static bool is_tail_of(const Group& from, const Group& into) {
    return into.space.axes != 0 && from.space == IterationSpace{into.space.reduced()};
  }

  static IterationSpace merged_space(const Group& from, const Group& into) {
    return {into.space.domain, into.space.axes | from.space.axes};
  }

  /// `from` may use the values of `into`, but not the other way round.
  bool can_merge(int from_index, int into_index) const {
    const Group& from = fusion_.groups[from_index];
    const Group& into = fusion_.groups[into_index];
    if (!is_region(from) || !is_region(into) || from.product >= 0) return false;
    const bool as_tail = is_tail_of(from, into);
    const IterationSpace space = merged_space(from, into);
    if (as_tail ? from.traits.needs_generation : from.space.domain != space.domain) return false;
    if (into.space.axes != 0 && from.space.axes != 0 && from.space != into.space) return false;
    if ((into.product >= 0 && space.axes != 0) || (from.traits.scatter >= 0 && into.traits.scatter >= 0)) return false;
    if (!fits(from.traits | into.traits, space, into.product >= 0, from.members.size() + into.members.size(),
              from.accesses + into.accesses)) {
      return false;
    }
    for (const auto& [scattering, other] : {std::pair{&from, &into}, std::pair{&into, &from}}) {
      const int scatter = scattering->traits.scatter;
      if (scatter >= 0 && std::ranges::any_of(other->members, [&](int id) { return reads_scattered(id, scatter); }))
        return false;
    }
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
    return true;
  }

  bool merge(int from_index, int into_index) {
    if (!can_merge(from_index, into_index)) return false;
    Group& from = fusion_.groups[from_index];
    Group& into = fusion_.groups[into_index];
    const bool as_tail = is_tail_of(from, into);
    into.space = merged_space(from, into);
    into.traits = std::move(into.traits) | from.traits;
    into.accesses += from.accesses;
    for (const int member : from.members) add_member(into_index, member, as_tail || fusion_.reduced[member]);
    from.members = std::vector<int>();
    return true;
  }

  /// Sets the depth of a group, and returns the groups just above it that it depends on.
  std::vector<int> deepest_dependencies(int index) {
    std::vector<int> deepest;
    for (const int member : fusion_.groups[index].members) {
      for (const Use& use : flow_[member].uses) {
        const int other = fusion_.group_of[use.value];
        if (other < 0 || other == index || depths_[other] + 1 < depths_[index]) continue;
        if (depths_[other] + 1 > depths_[index]) deepest.clear();
        depths_[index] = depths_[other] + 1;
        deepest.push_back(other);
      }
    }
    std::ranges::sort(deepest);
    deepest.erase(std::unique(deepest.begin(), deepest.end()), deepest.end());
    return deepest;
  }

  /// Groups of equal depth do not depend on each other, so they can become one first.
  bool merge_into_all(int index, std::vector<int> others) {
    if (others.size() > 1) {
      const auto takes_it = [&](int other) { return fusion_.groups[other].product < 0 && can_merge(index, other); };
      if (!generates_ || others.size() > 256 || !std::ranges::all_of(others, takes_it)) return false;
      std::ranges::sort(others, std::greater(), [&](int other) { return fusion_.groups[other].members.size(); });
    }
    const auto joins_first = [&](int other) { return merge(other, others[0]); };
    return !others.empty() && std::all_of(others.begin() + 1, others.end(), joins_first) && merge(index, others[0]);
  }

  void merge_into_dependencies() {
    depths_.assign(fusion_.groups.size(), 0);
    std::map<std::pair<int, std::int64_t>, int> small_groups;  // by depth and size
    for (int index = static_cast<int>(fusion_.groups.size()) - 1; index >= 0; --index) {
      if (merge_into_all(index, deepest_dependencies(index))) continue;

      // Small groups of equal depth, such as those on hyperparameters, share a kernel.
      const Group& group = fusion_.groups[index];
      if (!group.space.is_small() || group.product >= 0 || !is_region(group) || group.traits.scatter >= 0) continue;
      if (group.traits.can_fail && !flow_.fuses_checks) continue;
      const auto [earlier, is_first] = small_groups.try_emplace({depths_[index], group.space.domain.elements()}, index);
      if (!is_first && (fusion_.groups[earlier->second].members.empty() || !merge(index, earlier->second)))
        earlier->second = index;
    }
  }

  void merge_into_users() {
    std::vector<int> order(fusion_.groups.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int index) { return std::pair{-depths_[index], index}; });
    for (const int index : order) {
      if (fusion_.groups[index].product >= 0) continue;
      int shallowest = -1;  // negative if there is none, or a tie
      int depth = std::numeric_limits<int>::max();
      for (const int member : fusion_.groups[index].members) {
        for (const User user : flow_.users[member]) {
          const int other = fusion_.group_of[user.value];
          if (other == index || other == shallowest || depths_[other] > depth) continue;
          shallowest = depths_[other] < depth ? other : -1;
          depth = depths_[other];
        }
      }
      if (shallowest >= 0 && merge(shallowest, index)) depths_[index] = depth;
    }
  }

  const Dataflow& flow_;
  const Target& target_;
  bool generates_;
  Fusion fusion_;
  std::vector<int> row_origin_;        // per value: the last reduction that it follows from point for point
  std::vector<int> last_scatter_;      // per value: the last that it depends on
  std::vector<int> first_overwriter_;  // per value: the first scatter that starts from it
  std::vector<int> depths_;            // per group: it is deeper than all that it depends on
};

}  // namespace

Fusion fuse(const Dataflow& flow, const Target& target) { return Fuser(flow, target).run(); }

}  // namespace weft::detail
