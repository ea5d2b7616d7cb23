// A Region without reductions gives each thread a point. Otherwise a block takes a few rows, and several threads, its
// lanes, share each row. They pass over it once for each reduction that depends on the one before, and compute again
// what they need, which costs less than keeping it.

#include <algorithm>
#include <bit>

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

namespace {

using std::int64_t;

bool is_reduction(const Step& step) { return kind_of(step.op) == OpKind::reduction; }

/// How a block's threads are laid over rows and lanes. Neighbouring threads read neighbouring elements.
struct ThreadLayout {
  ThreadLayout(const Region& region, const CodeOptions& options)
      : rows(extent(region.domain, ~region.axes)),
        length(extent(region.domain, region.axes)),
        lanes_are_neighbours(has_axis(region.axes, region.domain.rank() - 1)) {
    const auto at_least = [](int64_t count) { return static_cast<int64_t>(std::bit_ceil<std::uint64_t>(count)); };
    const int64_t to_fill_device = at_least(ceil_div(options.units * 4 * kThreads, rows));
    const int64_t most = lanes_are_neighbours ? kThreads : kThreads / std::min<int64_t>(at_least(rows), 8);
    const int64_t least = std::max<int64_t>(lanes_are_neighbours ? 8 : 1, length / 4096);
    lanes = std::min({std::max(to_fill_device, at_least(least)), at_least(ceil_div(length, 2)), most});
    row_blocks = ceil_div(rows, kThreads / lanes);
  }

  int64_t rows;
  int64_t length;
  bool lanes_are_neighbours;
  int64_t lanes;
  int64_t row_blocks;
};

class ReductionWriter {
 public:
  ReductionWriter(const Region& region, const Split& split, const CodeOptions& options)
      : region_(region), split_(split), layout_(region, options), out_(options) {
    for (const Step& step : region.steps) {
      int pass = 0;
      for (const int operand : step.operands) pass = std::max(pass, ready_after_[operand]);
      ready_after_.push_back(is_reduction(step) ? pass + 1 : pass);
    }
  }

  Routine run() && {
    const int passes = std::ranges::max(ready_after_);
    const bool stores_last = std::ranges::any_of(region_.stores, [&](const Store& store) {
      return !region_.steps[store.step].reduced && ready_after_[store.step] == passes;
    });
    find_row();
    // Everything is stored as late as it can be, because a store may overwrite what a pass loads.
    write_row_steps(0);
    for (int pass = 1; pass <= passes; ++pass) {
      write_pass(pass, pass == passes && !stores_last);
      write_row_steps(pass);
    }
    if (stores_last) write_pass(passes + 1, true);
    // All lanes must load a row's values before one of them stores its result. A reduction has a barrier that ensures
    // this. Without a reduction, the barrier is added here.
    const auto is_row_store = [&](const Store& store) { return region_.steps[store.step].reduced; };
    if (passes == 0 && layout_.lanes > 1 && std::ranges::any_of(region_.stores, is_row_store)) out_.line("BARRIER;");
    write_row_stores();
    return std::move(out_).finish(layout_.row_blocks * split_.parts, layout_.lanes > 1 ? 2 * kThreads * 8 : 0);
  }

 private:
  int64_t lane_stride() const { return layout_.lanes_are_neighbours ? 1 : kThreads / layout_.lanes; }

  void find_row() {
    const int64_t rows_per_block = kThreads / layout_.lanes;
    out_.line("const u32 lane = thread / {} % {};", lane_stride(), layout_.lanes);
    out_.line("const index part = block / {0}, row = block % {0} * {1} + thread / {2} % {1};",
              out_.number(layout_.row_blocks), rows_per_block, layout_.lanes_are_neighbours ? layout_.lanes : 1);
    // Threads past the last row stay, to reach each barrier, but load and store nothing.
    out_.line("const bool has_row = row < {};", out_.number(layout_.rows));
    out_.unravel("row", region_.domain, ~region_.axes);
    if (split_.parts == 1) return out_.line("const index begin = 0, end = {};", out_.number(layout_.length));
    const std::string share = out_.number(round_up(ceil_div(layout_.length, split_.parts), layout_.lanes));
    out_.line("const index begin = part * {0}, end = min(begin + {0}, {1});", share, out_.number(layout_.length));
  }

  void write_row_steps(int pass) {
    for (int index = 0; index < std::ssize(region_.steps); ++index) {
      const Step& step = region_.steps[index];
      if (!step.reduced || ready_after_[index] != pass) continue;
      is_reduction(step) ? combine_lanes(index) : out_.step(region_, index, "has_row");
    }
  }

  void write_pass(int pass, bool stores) {
    std::vector<int> reductions;
    std::vector<bool> needed(region_.steps.size());
    for (const Store& store : region_.stores) needed[store.step] = stores;
    for (int index = static_cast<int>(needed.size()) - 1; index >= 0; --index) {
      const Step& step = region_.steps[index];
      const bool is_due = is_reduction(step) && ready_after_[index] == pass;
      if (is_due) reductions.push_back(index);
      if (!is_due && (step.reduced || !needed[index])) continue;
      for (const int operand : step.operands) needed[operand] = true;
    }

    for (const int index : reductions) {
      const Step& step = region_.steps[index];
      out_.line("{} v{} = {};", type_name(step.dtype), index, literal(reduction_identity(step.op, step.dtype)));
    }
    out_.line("if (has_row) {{\nUNROLL({})\nfor (index at = begin + lane; at < end; at += {}) {{",
              region_.steps.size() <= 32 ? 4 : 1, layout_.lanes);
    out_.unravel("at", region_.domain, region_.axes);
    for (int index = 0; index < std::ssize(needed); ++index) {
      if (needed[index] && !region_.steps[index].reduced) out_.step(region_, index);
    }
    for (const int index : reductions) combine(index, value_name(region_.steps[index].operands[0]));
    for (const Store& store : region_.stores) {
      if (stores && !region_.steps[store.step].reduced) out_.store(region_, store);
    }
    out_.line("}}\n}}");
  }

  void combine(int index, const std::string& other) {
    const Step& step = region_.steps[index];
    out_.line("v{} = {};", index, combination(step.op, step.dtype, value_name(index), other));
  }

  /// Gives every lane the row's result, in two rounds through shared memory and always in the same order.
  void combine_lanes(int index) {
    if (layout_.lanes == 1) return;
    const Step& step = region_.steps[index];
    const int64_t groups = int64_t{1} << (std::bit_width<std::uint64_t>(layout_.lanes) / 2);
    const auto gather = [&](std::string_view first, int64_t count, int64_t stride) {
      out_.line("v{} = {}[0];", index, first);
      out_.line("for (int i = 1; i < {}; ++i) {{ const {} other = {}[i * {}];", count, type_name(step.dtype), first,
                stride);
      combine(index, "other");
      out_.line("}}");
    };
    // The rounds use separate halves, so the next reduction may start while a slow thread ends this one.
    out_.line("{{\nSHARED {0}* own = (SHARED {0}*)shared + thread;", type_name(step.dtype));
    out_.line("SHARED {0}* second = (SHARED {0}*)(shared + {1}) + thread;", type_name(step.dtype), kThreads * 8);
    out_.line("*own = v{};\nBARRIER;\nif (lane < {}) {{", index, groups);
    gather("own", layout_.lanes / groups, groups * lane_stride());
    out_.line("*second = v{};\n}}\nBARRIER;\nsecond -= lane * {};", index, lane_stride());
    gather("second", groups, lane_stride());
    out_.line("}}");
  }

  void write_row_stores() {
    out_.line("if (has_row && lane == 0) {{");
    for (std::size_t index = 0; index < region_.stores.size(); ++index) {
      const Store& store = region_.stores[index];
      const Step& step = region_.steps[store.step];
      if (step.reduced && split_.parts == 1) out_.store(region_, store);
      if (step.reduced && split_.parts > 1) {
        const std::string partials = out_.buffer(split_.partials[index], step.dtype);
        out_.line("{}[part * {} + row] = v{};", partials, out_.number(layout_.rows), store.step);
      }
    }
    out_.line("}}");
  }

  const Region& region_;
  const Split& split_;
  ThreadLayout layout_;
  Writer out_;
  std::vector<int> ready_after_;  // per step: the passes that must have ended before it is known
};

}  // namespace

int64_t parts_for(const Region& region, const CodeOptions& options) {
  const auto ends_in_reductions = [&](const Step& step) {
    const auto is_reduced = [&](int operand) { return region.steps[operand].reduced; };
    return step.reduced == is_reduction(step) && std::ranges::none_of(step.operands, is_reduced);
  };
  if (region.axes == 0 || !std::ranges::all_of(region.steps, ends_in_reductions)) return 1;
  const ThreadLayout layout(region, options);
  const int64_t rounds = layout.length / layout.lanes;
  return rounds < 16 ? 1 : std::clamp<int64_t>(8 * options.units / layout.row_blocks, 1, rounds / 4);
}

Routine generate(const Region& region, const Split& split, const CodeOptions& options) {
  if (region.axes != 0) return ReductionWriter(region, split, options).run();
  Writer out(options);
  const int64_t points = region.domain.elements();
  out.line("const index point = block * {} + thread;\nif (point < {}) {{", kThreads, out.number(points));
  out.unravel("point", region.domain, all_axes(kMaxRank));
  for (int index = 0; index < std::ssize(region.steps); ++index) out.step(region, index);
  for (const Store& store : region.stores) out.store(region, store);
  out.line("}}");
  return std::move(out).finish(ceil_div(points, kThreads), 0);
}

}  // namespace weft::detail::gpu
