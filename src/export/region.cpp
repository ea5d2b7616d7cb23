// A reduction has a variable for each of the innermost loops that it runs over, which keeps a long sum accurate. If it
// also runs over a loop further out, it goes on in the memory of its result.

#include "export/kernel.hpp"

namespace weft::detail::c99 {

namespace {

/// The most terms that a sum adds one after the other, on one axis.
constexpr std::int64_t kBlockOfTerms = 512;

struct Reduction {
  int store;
  AxisMask axes;
  /// The first of the innermost loops, if all from there on are its own.
  std::size_t first_level = 0;
  bool is_in_memory = false;
};

/// One loop. A long axis of a sum has two: for its blocks, and inside one.
struct Level {
  enum Kind : std::uint8_t { whole, blocks, block };
  int axis;
  Kind kind;
};

std::vector<Reduction> reductions_of(const Region& region) {
  std::vector<Reduction> reductions;
  for (const Store& store : region.stores) {
    if (kind_of(region.steps[store.step].op) != OpKind::reduction) continue;
    AxisMask axes = 0;
    for (int axis = 0; axis < region.domain.rank(); ++axis)
      axes |= store.access.strides[axis] == 0 ? axis_bit(axis) : 0;
    reductions.push_back({static_cast<int>(&store - region.stores.data()), axes});
  }
  return reductions;
}

/// The axes that every reduction runs over come last, unless that would spoil a long innermost loop.
std::vector<Level> levels_of(const Region& region, const std::vector<Reduction>& reductions) {
  const Shape& domain = region.domain;
  AxisMask shared = reductions.empty() ? 0 : all_axes(domain.rank()), any = 0;
  for (const Reduction& reduction : reductions)
    std::tie(shared, any) = std::pair{shared & reduction.axes, any | reduction.axes};
  const bool scatters = std::ranges::any_of(region.stores, [](const Store& store) { return store.index >= 0; });
  if (scatters || (domain.rank() > 0 && !has_axis(shared, domain.rank() - 1) && domain.back() >= 8)) shared = 0;
  std::vector<Level> levels;
  for (const bool is_shared : {false, true}) {
    for (int axis = 0; axis < domain.rank(); ++axis) {
      if (has_axis(shared, axis) != is_shared || domain[axis] == 1) continue;
      const bool is_cut = has_axis(any, axis) && domain[axis] > kBlockOfTerms;
      if (is_cut) levels.push_back({axis, Level::blocks});
      levels.push_back({axis, is_cut ? Level::block : Level::whole});
    }
  }
  return levels;
}

}  // namespace

void KernelWriter::write(const Region& region) {
  const Shape& domain = region.domain;
  std::vector<Reduction> reductions = reductions_of(region);
  const std::vector<Level> levels = levels_of(region, reductions);
  Point point(kMaxRank);
  const auto step_of = [&](const Reduction& own) -> const Step& { return region.steps[region.stores[own.store].step]; };
  const auto result = [&](const Reduction& own) {
    return element(region.stores[own.store].access, step_of(own).dtype, point);
  };
  const auto start = [&](const Reduction& own) {
    return c::literal(reduction_identity(step_of(own).op, step_of(own).dtype));
  };
  const auto variable = [&](const Reduction& own, std::size_t level) {
    return fmt::format("total{}_{}", own.store, level);
  };
  // Passes a term on from inside `depth` loops.
  const auto add = [&](const Reduction& own, std::size_t depth, const std::string& term) {
    const bool is_last = depth == own.first_level;
    const std::string total = is_last ? result(own) : variable(own, depth - 1);
    line("{} = {};", total,
         is_last && !own.is_in_memory ? term : combined(step_of(own).op, step_of(own).dtype, total, term));
  };

  for (Reduction& own : reductions) {
    const auto is_own = [&](const Level& level) { return has_axis(own.axes, level.axis); };
    own.first_level = std::find_if_not(levels.rbegin(), levels.rend(), is_own).base() - levels.begin();
    own.is_in_memory = std::ranges::any_of(std::span(levels).first(own.first_level), is_own);
    if (!own.is_in_memory) continue;
    const std::size_t opened = open_loops(point, domain, ~own.axes);
    line("{} = {};", result(own), start(own));
    close(opened);
  }
  for (std::size_t depth = 0; depth < levels.size(); ++depth) {
    for (const Reduction& own : reductions) {
      if (depth >= own.first_level)
        line("{} {} = {};", type_name(step_of(own).dtype), variable(own, depth), start(own));
    }
    const auto [axis, kind] = levels[depth];
    point[axis] = fmt::format("p{}", axis);
    if (kind == Level::whole) open_loop(point[axis], std::string(point[axis]), domain[axis]);
    if (kind == Level::blocks)
      line("for (i32 first{0} = 0; first{0} < {1}; first{0} += {2}) {{", axis, domain[axis], kBlockOfTerms);
    if (kind == Level::block) {
      line("const i32 end{0} = first{0} < {1} ? first{0} + {2} : {3};", axis, domain[axis] - kBlockOfTerms,
           kBlockOfTerms, domain[axis]);
      line("for (i32 p{0} = first{0}; p{0} < end{0}; ++p{0}) {{", axis);
    }
  }
  write_point(region, point);
  for (const Reduction& own : reductions) add(own, levels.size(), value_of(region, step_of(own).operands[0]));
  for (std::size_t depth = levels.size(); depth-- > 0;) {
    close();
    for (const Reduction& own : reductions) {
      if (depth >= own.first_level) add(own, depth, variable(own, depth));
    }
  }
}

}  // namespace weft::detail::c99
