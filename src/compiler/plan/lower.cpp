#include "compiler/plan/lower.hpp"
#include "codegen/epilogue.hpp"
#include "codegen/region.hpp"
#include "ir/shape_rule.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace weft::detail {

namespace {

/// Spreads `strides` over the axes of a higher rank that are not in `skipped`. The skipped axes get stride 0.
Strides spread(const Strides& strides, int rank, AxisMask skipped) {
  Strides result = zero_strides(rank);
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    if (!has_axis(skipped, axis)) result[axis] = strides[next++];
  }
  return result;
}

/// Adds loads and constants to a Region, each only once.
class Sources {
 public:
  int add(Region& region, Step step) {
    const auto key = std::tuple{step.access.slot, step.access.offset, hash_of(step.attributes)};
    for (auto [known, end] = known_.equal_range(key); known != end; ++known) {
      if (region.steps[known->second] == step) return known->second;
    }
    region.steps.push_back(std::move(step));
    return known_.emplace(key, static_cast<int>(region.steps.size()) - 1)->second;
  }

 private:
  std::multimap<std::tuple<int, std::int64_t, std::size_t>, int> known_;
};

/// If all that a Region asks of generated code is totals over the same axes, they become reductions over its `axes`.
/// The interpreter can then run it too.
Region with_plain_reductions(Region region) {
  Region plain = region;
  for (const Store& store : region.stores) {
    if (!is_total(region.steps[store.step])) continue;
    AxisMask axes = 0;
    for (int axis = 0; axis < region.domain.rank(); ++axis)
      axes |= store.access.strides[axis] == 0 ? axis_bit(axis) : 0;
    if (region.axes != 0 || (plain.axes != 0 && plain.axes != axes)) return region;
    plain.axes = axes;
    plain.steps[store.step].reduced = true;
  }
  return needs_generation(plain) ? std::move(region) : std::move(plain);
}

class Lowering {
 public:
  Lowering(Dataflow& flow, const Fusion& fusion, const KernelOrder& schedule, const Target& target, Plan& plan)
      : flow_(flow), fusion_(fusion), schedule_(schedule), target_(target), plan_(plan), step_of_(flow.values.size()) {}

  std::vector<std::int64_t> run() {
    for (int id = 0; id < flow_.size(); ++id) {
      if (flow_[id].op == Op::concat && !flow_[id].is_pointwise()) forward_parts(id);
    }
    for (int id = 0; id < flow_.size(); ++id) slots_.push_back(choose_slot(id));
    plan_.kernels.reserve(schedule_.order.size());
    for (const int index : schedule_.order) {
      lower_group(fusion_.groups[index]);
      for (const int member : fusion_.groups[index].members) flow_.values[member].uses = std::vector<Use>();
      if (fusion_.groups[index].traits.can_fail) plan_.checked_after = static_cast<int>(plan_.kernels.size());
    }
    for (int id = 0; id < flow_.size(); ++id) {
      if (!flow_.is_update(id) || slots_[id] == flow_[id].output) continue;
      const Layout layout{contiguous_strides(flow_[id].shape)};
      add_copy(flow_[id].shape, load(id, layout), {flow_[id].output, 0, layout.strides});
    }
    return std::move(temporaries_);
  }

 private:
  /// Where a part of a concat is.
  Layout part_layout(int id, std::int64_t start) const {
    return slice_layout({contiguous_strides(flow_[id].shape)},
                        {.axis = flow_[id].attributes.axis(), .start = start, .step = 1});
  }

  /// A part that only the concat needs is stored straight into it.
  void forward_parts(int id) {
    std::int64_t start = 0;
    for (const Use& use : flow_[id].uses) {
      const Value& part = flow_[use.value];
      const auto is_outside = [&](User user) { return fusion_.group_of[user.value] != fusion_.group_of[use.value]; };
      const Layout layout = part_layout(id, std::exchange(start, start + use.shape[flow_[id].attributes.axis()]));
      if ((!part.is_pointwise() && part.op != Op::matmul) || part.output >= 0) continue;
      if ((fusion_.reduced[use.value] && part.op != Op::copy) || part.form == Form::total || part.form == Form::scatter)
        continue;
      if (std::ranges::count_if(flow_.users[use.value], is_outside) != 1) continue;
      if (part.shape.elements() != use.shape.elements() || !is_contiguous(use.shape, use.layout.strides)) continue;
      if (const auto own = reshape_layout(use.shape, layout, part.shape)) forwarded_[use.value] = {id, *own};
    }
  }

  /// Negative for a value that has no memory of its own.
  int choose_slot(int id) {
    const Value& value = flow_[id];
    if (value.op == Op::input || value.op == Op::constant) {
      const int first = value.op == Op::input ? 0 : plan_.first_constant_slot();
      return first + static_cast<int>(value.attributes.as<Ordinal>().number);
    }
    if (value.is_source() || value.is_compound() || value.shape.elements() == 0) return -1;
    if (forwarded_.contains(id)) return -1;
    if (value.output >= plan_.update_count) return plan_.input_count + value.output - plan_.update_count;
    if (schedule_.in_place[id]) return value.form == Form::scatter ? slots_[value.uses[2].value] : value.output;

    const auto is_outside = [&](User user) { return fusion_.group_of[user.value] != fusion_.group_of[id]; };
    if (value.output < 0 && value.op != Op::result && std::ranges::none_of(flow_.users[id], is_outside)) return -1;
    return add_temporary(value.shape.elements() * size_of(value.dtype));
  }

  int add_temporary(std::int64_t bytes) {
    temporaries_.push_back(bytes);
    return plan_.arena_slot() + static_cast<int>(temporaries_.size());
  }

  int next_check() const { return plan_.first_check + static_cast<int>(plan_.checks.size()); }

  Access access(int id, const Layout& layout) const {
    return {slots_[id], layout.offset * size_of(flow_[id].dtype), layout.strides};
  }
  Access access(const Use& use) const { return access(use.value, use.layout); }

  Step load(int id, const Layout& layout, bool reduced = false) const {
    const Value& value = flow_[id];
    if (value.op == Op::fill) return {Op::fill, value.dtype, reduced, {}, {}, value.attributes};
    if (value.op == Op::iota) return {Op::iota, value.dtype, reduced, {}, {-1, layout.offset, layout.strides}};
    return {Op::input, value.dtype, reduced, {}, access(id, layout)};
  }

  void add_copy(const Shape& shape, Step source, const Access& destination) {
    plan_.kernels.emplace_back(coalesced({shape, 0, {std::move(source)}, {{0, destination}}}));
  }

  void lower_group(const Group& group) {
    if (group.product >= 0) {
      flow_[group.product].op == Op::matmul ? lower_product(group) : lower_convolution(group);
    } else if (flow_[group.members[0]].is_pointwise()) {
      if (const int scatter = group.traits.scatter; scatter >= 0 && !schedule_.in_place[scatter]) {
        const Use& start = flow_[scatter].uses[2];
        add_copy(start.shape, load(start.value, start.layout), whole(scatter));
      }
      Region region = build_region(group);
      plan_.kernels.emplace_back(
          coalesced(group.traits.has_total ? with_plain_reductions(std::move(region)) : std::move(region)));
    } else if (flow_[group.members[0]].op == Op::loop) {
      lower_loop(group.members[0]);
    } else if (flow_[group.members[0]].op == Op::host) {
      lower_host_call(group.members[0]);
    } else if (kind_of(flow_[group.members[0]].op) == OpKind::window) {
      plan_.kernels.emplace_back(sliding_window(group.members[0], whole(group.members[0])));
    } else {
      lower_assembly(group.members[0]);
    }
  }

  Region build_region(const Group& group) {
    Region region{group.space.domain, group.space.axes};
    const auto over_region = [&](Layout layout, const Shape& shape, bool reduced) {
      layout.strides =
          spread(without_axes(layout.strides, unit_axes(shape)), region.domain.rank(), reduced ? region.axes : 0);
      return layout;
    };
    Sources sources;
    for (const int id : group.members) {
      const Value& value = flow_[id];
      const bool reads_reduced = fusion_.reads_reduced(flow_, id);
      Step step{value.op, value.dtype, fusion_.reduced[id]};
      const std::size_t read = id == group.product ? 0 : (value.form == Form::scatter ? 2 : value.uses.size());
      for (const Use& use : std::span(value.uses).first(read)) {
        const Layout layout = over_region(use.layout, value.domain(), reads_reduced);
        if (use.in_memory && value.op == Op::gather) {
          step.access = access(use.value, layout);
          step.access.index_stride = use.index_stride;
        } else if (fusion_.group_of[use.value] == fusion_.group_of[id]) {
          step.operands.push_back(step_of_[use.value]);
        } else {
          step.operands.push_back(sources.add(region, load(use.value, layout, reads_reduced)));
        }
      }
      if (value.form == Form::scatter) {
        Layout layout{contiguous_strides(value.shape)};
        const std::int64_t index_stride = std::exchange(layout.strides[value.attributes.axis()], 0);
        region.stores.push_back({step.operands[0], access(id, over_region(layout, value.domain(), false)),
                                 step.operands[1], value.op != Op::put});
        region.stores.back().access.index_stride = index_stride;
        continue;
      }
      if (value.attributes.has<Contractible>() || value.attributes.has<Unlikely>()) step.attributes = value.attributes;
      if (value.op == Op::require) {
        step.attributes = Ordinal{next_check()};
        plan_.checks.push_back(value.attributes.as<Check>());
      } else if (value.form == Form::pieces) {
        step.attributes = Ordinal{std::ssize(region.boxes)};
        region.boxes.insert(region.boxes.end(), value.boxes->begin(), value.boxes->end());
      }
      step_of_[id] = static_cast<int>(region.steps.size());
      region.steps.push_back(std::move(step));
      const auto forward = forwarded_.find(id);
      if (slots_[id] < 0 && forward == forwarded_.end()) continue;
      const auto [owner, layout] =
          slots_[id] < 0 ? forward->second : std::pair{id, Layout{contiguous_strides(value.shape)}};
      // A total stays where it is along the axes that it reduces.
      const Layout stored =
          value.form == Form::total
              ? over_region(broadcast_layout(value.shape, layout, value.domain()), value.domain(), false)
              : over_region(layout, value.shape, fusion_.reduced[id]);
      region.stores.push_back({step_of_[id], access(owner, stored)});
    }
    region.steps.shrink_to_fit();
    return region;
  }

  /// Its domain is the whole shape of the product, with the axes of size 1.
  Region build_epilogue(const Group& group) {
    const Shape& shape = flow_[group.product].shape;
    Region epilogue = build_region(group);
    epilogue.domain = shape;
    for (Strides* walk : all_strides(epilogue)) *walk = spread(*walk, shape.rank(), unit_axes(shape));
    return epilogue;
  }

  void lower_product(const Group& group) {
    const Value& product = flow_[group.product];
    plan_.kernels.emplace_back(Product{product.dtype, flow_[product.uses[1].value].dtype, product.uses[0].shape.back(),
                                       access(product.uses[0]), access(product.uses[1]), build_epilogue(group),
                                       is_floating(product.dtype) ? product.attributes.as<Guard>() : Guard::none});
  }

  Access whole(int id) const { return access(id, {contiguous_strides(flow_[id].shape)}); }

  SlidingWindow sliding_window(int id, const Access& destination) const {
    const Value& value = flow_[id];
    using Role = std::pair<Access, Shape>;
    const Role result{destination, value.shape};
    const Role first{access(value.uses.front()), value.uses.front().shape};
    const Role last{access(value.uses.back()), value.uses.back().shape};
    std::array roles{first, last, result};
    if (value.op == Op::conv_input || value.op == Op::pool_spread) roles = {result, last, first};
    if (value.op == Op::conv_weight) roles = {first, result, last};
    const auto with_every_axis = [](Shape shape) {
      while (shape.rank() < kLeadingAxes + kMaxWindowRank) shape = splice(shape, kLeadingAxes, 0, {1});
      return shape;
    };
    const auto& [x, w, y] = roles;
    return {value.op,
            value.dtype,
            value.attributes.as<WindowAxes>(),
            with_every_axis(x.second),
            with_every_axis(y.second),
            x.first,
            w.first,
            y.first};
  }

  /// A convolution always writes its result to memory, if it can to where the epilogue's result will replace it.
  void lower_convolution(const Group& group) {
    const Value& value = flow_[group.product];
    Region epilogue = build_epilogue(group);
    std::optional<Access> destination = take_destination(epilogue, true);
    if (!destination) {
      destination = {add_temporary(value.shape.elements() * size_of(value.dtype)), 0, contiguous_strides(value.shape)};
      load_product_from(epilogue, *destination);
    }
    SlidingWindow sliding = sliding_window(group.product, *destination);
    const bool has_work = !epilogue.stores.empty();
    const std::int64_t positions = extent(value.shape, ~all_axes(kLeadingAxes));
    const Shape by_channel = splice(value.shape, kLeadingAxes, value.shape.rank() - kLeadingAxes, {positions});
    const std::optional<Region> fused = has_work ? reshaped(epilogue, by_channel) : std::nullopt;
    if (fused) sliding.epilogue = *fused;
    plan_.kernels.emplace_back(std::move(sliding));
    if (has_work && !fused) plan_.kernels.emplace_back(coalesced(std::move(epilogue)));
  }

  /// Each carry starts as a copy in its result, where the body updates it.
  void lower_loop(int id) {
    const auto& loop = flow_[id].attributes.definition<LoopDefinition>();
    const auto uses = LoopOperands<Use>::split(loop, flow_[id].uses);
    CompileOptions options{.update_count = loop.carry_count, .first_check = next_check(), .updates_copies = true};
    std::vector<PlanLoop::Argument> arguments;
    int result = id + 1;
    const auto add_argument = [&](int value, Layout layout, Shape shape, bool moves) {
      const DType dtype = flow_[value].dtype;
      PlanLoop::Argument argument{access(value, layout), moves ? layout.strides[0] * size_of(dtype) : 0, value > id};
      if (moves) layout.strides = splice(layout.strides, 0, 1, {});
      if (moves) shape = splice(shape, 0, 1, {});
      if (is_contiguous(shape, layout.strides)) argument.bytes = shape.elements() * size_of(dtype);
      argument.dtype = dtype;
      arguments.push_back(argument);
      if (std::ssize(arguments) <= loop.body.input_count) options.input_strides.push_back(layout.strides);
    };
    for (const Use& start : uses.carries) {
      add_copy(start.shape, load(start.value, start.layout), whole(result));
      add_argument(result, {whole(result).strides}, start.shape, false);
      ++result;
    }
    for (const Use& use : uses.scanned) add_argument(use.value, use.layout, use.shape, true);
    for (const Use& use : uses.captures) add_argument(use.value, use.layout, use.shape, false);
    for (; result <= id + std::ssize(loop.results); ++result) {
      add_argument(result, {whole(result).strides}, flow_[result].shape, true);
    }

    Target inner = target_;
    if (loop.is_parallel) {
      inner.block_bytes = 0;
      inner.threads = 1;
    }
    // A branch may be the direct form of a convolution, which must stay so.
    if (loop.limit == Limit::count && loop.length == 1) inner.prefers_channels_last = false;
    if (loop.residence == Residence::block) {
      inner.resident_groups = 0;
      inner.alignment = 16;
      inner.multiplies_halves = false;
    }
    if (loop.residence == Residence::thread) inner = {.max_fused_row = 0, .alignment = 8, .most_own_bytes = 2048};
    const auto body = std::make_shared<const Plan>(compile(loop.body, options, inner));
    const std::int64_t arenas = body->arena_bytes * (loop.residence != Residence::none ? loop.length : 1);
    arguments.push_back({{arenas > 0 ? add_temporary(arenas) : -1}, 0, true, body->arena_bytes});
    plan_.checks.insert(plan_.checks.end(), body->checks.begin(), body->checks.end());
    plan_.kernels.emplace_back(PlanLoop{body, std::move(arguments), loop.length, loop.limit, loop.reverse,
                                        loop.is_parallel, loop.residence,
                                        uses.count.empty() ? Access() : access(uses.count[0])});
  }

  void lower_host_call(int id) {
    HostCall call{std::static_pointer_cast<const HostDefinition>(flow_[id].attributes.as<SharedDefinition>())};
    for (const Use& use : flow_[id].uses) call.operands.push_back({{use.shape, flow_[use.value].dtype}, access(use)});
    for (const Spec& spec : call.definition->results) call.results.push_back({{spec.shape, spec.dtype}, whole(++id)});
    plan_.kernels.emplace_back(std::move(call));
  }

  /// concat, pad and the scatters write parts of their result.
  void lower_assembly(int id) {
    const Value& value = flow_[id];
    SliceRange part = value.op == Op::pad ? value.attributes.as<SliceRange>() : SliceRange{value.attributes.axis()};
    if (value.op != Op::concat) {
      const Step zero{.op = Op::fill, .dtype = value.dtype, .attributes = FillValue{Scalar(0).to(value.dtype)}};
      add_copy(value.shape, value.uses.size() == 3 ? load(value.uses[2].value, value.uses[2].layout) : zero, whole(id));
    }
    if (value.op == Op::scatter_add || value.op == Op::put) {
      plan_.kernels.emplace_back(Scatter{value.dtype, value.uses[0].shape, part.axis, value.shape[part.axis],
                                         access(value.uses[0]), access(value.uses[1]), whole(id), value.op != Op::put});
      return;
    }
    for (const Use& use : value.uses) {
      if (!forwarded_.contains(use.value)) {
        add_copy(use.shape, load(use.value, use.layout), access(id, slice_layout({whole(id).strides}, part)));
      }
      part.start += use.shape[part.axis];
    }
  }

  Dataflow& flow_;
  const Fusion& fusion_;
  const KernelOrder& schedule_;
  const Target& target_;
  Plan& plan_;
  std::vector<int> step_of_;                         // per value: its position in its region
  std::vector<int> slots_;                           // per value
  std::map<int, std::pair<int, Layout>> forwarded_;  // from a part, to its concat and its place there
  std::vector<std::int64_t> temporaries_;
};

}  // namespace

std::vector<std::int64_t> lower(Dataflow& flow, const Fusion& fusion, const KernelOrder& schedule, const Target& target,
                                Plan& plan) {
  return Lowering(flow, fusion, schedule, target, plan).run();
}

}  // namespace weft::detail
