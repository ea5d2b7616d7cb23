#include "backend/gpu/segments.hpp"

#include <algorithm>

namespace weft::detail::gpu {

namespace {

constexpr std::int64_t kMaxUnrolledLaunches = 8192;

/// Whether it takes a fixed, small number of launches.
bool is_straight(const Kernel& kernel) {
  const auto* repeat = std::get_if<PlanLoop>(&kernel);
  return repeat != nullptr ? repeat->residence != Residence::none : !std::holds_alternative<HostCall>(kernel);
}

/// The launches at the end of `segments`.
std::vector<Launch>& open_launches(std::vector<Segment>& segments) {
  if (segments.empty() || segments.back().work.index() != 0) segments.emplace_back();
  return std::get<0>(segments.back().work);
}

void unroll(const PlanLoop& repeat, int arena, const std::vector<Launch>& body, std::vector<Launch>& launches) {
  for (std::int64_t step = 0; step < repeat.length; ++step) {
    const auto move = [&](Location& location) {
      const Location base =
          outer_location(repeat, arena, location.slot, repeat.reverse ? repeat.length - 1 - step : step);
      location = {base.slot, base.offset + location.offset};
    };
    for (Launch launch : body) {
      std::visit([&](auto& call) { std::ranges::for_each(call.buffers, move); }, launch);
      launches.push_back(std::move(launch));
    }
  }
}

class Segmenter {
 public:
  Segmenter(Effort effort, const DeviceFacts& device)
      : literal_sizes_(effort == Effort::replayed),
        device_(device),
        builder_(device.dialect, literal_sizes_, device.units) {}

  Segments run(const Plan& plan) {
    const int guarded = plan.checks.empty() ? 0 : plan.update_count;
    std::vector<Segment> checking = segments_for(plan, 0, plan.checked_after, guarded);
    std::vector<Segment> rest = segments_for(plan, plan.checked_after, plan.kernels.size(), guarded);
    return {std::move(builder_).source(), std::move(checking), std::move(rest), scratch_};
  }

 private:
  /// For the kernels [first, last).
  std::vector<Segment> segments_for(const Plan& plan, std::size_t first, std::size_t last, int guarded_slots) {
    const int arena = plan.arena_slot();
    const CodeOptions options{literal_sizes_, device_.units, guarded_slots, arena + kFlagSlot, arena + kReportSlot};
    std::vector<Segment> segments;
    while (first < last) {
      const Kernel& kernel = plan.kernels[first];
      if (is_straight(kernel)) {
        first = add_straight(plan, first, last, options, open_launches(segments));
      } else if (const auto* repeat = std::get_if<PlanLoop>(&kernel)) {
        add_loop(*repeat, arena, segments);
        ++first;
      } else {
        segments.push_back({std::get<HostCall>(kernel)});
        ++first;
      }
    }
    return segments;
  }

  /// Takes kernels while they are straight, and returns where it stopped.
  std::size_t add_straight(const Plan& plan, std::size_t first, std::size_t last, const CodeOptions& options,
                           std::vector<Launch>& launches) {
    scratch_.partials_slot = plan.arena_slot() + kPartialsSlot;
    scratch_.product_slot = plan.arena_slot() + kProductSlot;
    std::vector<Level> levels;
    std::vector<std::size_t> ends;  // per kernel from `first` on: the first level that may use its results
    std::size_t library_end = 0;
    for (std::size_t index = first; index < last; ++index) {
      const Kernel& kernel = plan.kernels[index];
      if (!is_straight(kernel)) break;
      std::vector<Work> parts = work_for(kernel, options, device_.libraries, scratch_);
      const bool is_library = std::holds_alternative<LibraryCall>(parts[0]);
      std::size_t level = is_library ? library_end : 0;
      for (const std::size_t earlier : plan.dependencies[index]) {
        if (earlier >= first) level = std::max(level, ends[earlier - first]);
      }
      levels.resize(std::max(levels.size(), level + parts.size()));
      for (Work& part : parts) levels[level++].push_back(std::move(part));
      ends.push_back(level);
      if (is_library) library_end = level;
    }
    for (Level& level : levels) builder_.add(level, launches);
    return first + ends.size();
  }

  void add_loop(const PlanLoop& repeat, int arena, std::vector<Segment>& segments) {
    std::vector<Segment> body = segments_for(*repeat.body, 0, repeat.body->kernels.size(), 0);
    const auto* launches = body.size() == 1 ? std::get_if<0>(&body[0].work) : nullptr;
    if (repeat.limit == Limit::length && launches != nullptr &&
        repeat.length <= kMaxUnrolledLaunches / std::ssize(*launches)) {
      unroll(repeat, arena, *launches, open_launches(segments));
    } else {
      segments.push_back({LoopSegment{repeat, std::move(body)}});
    }
  }

  bool literal_sizes_;
  const DeviceFacts& device_;
  LaunchBuilder builder_;
  Scratch scratch_{};
};

}  // namespace

Segments make_segments(const Plan& plan, Effort effort, const DeviceFacts& device) {
  return Segmenter(effort, device).run(plan);
}

Location outer_location(const PlanLoop& repeat, int outer_arena, int slot, std::int64_t position) {
  const int arena = repeat.body->arena_slot();
  if (slot > arena) return {slot - arena + outer_arena, 0};
  const PlanLoop::Argument& argument = repeat.arguments[slot];
  return {argument.access.slot, argument.access.offset + position * argument.step};
}

}  // namespace weft::detail::gpu
