// Each axis is cut into *segments* at the borders of the pieces of its concats, so no loop tests where it is. A row is
// passed over once for each reduction that depends on the one before. Within a segment, a pass takes groups of whole
// vectors, then single vectors, and then ever narrower ones, or one padded vector. So nothing is ever touched past the
// end of a row.

#include "codegen/nest/nest.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <set>

#include "codegen/element.hpp"
#include "codegen/nest/gate.hpp"
#include "codegen/nest/iteration.hpp"
#include "codegen/nest/operations.hpp"
#include "codegen/region.hpp"

namespace weft::detail {

namespace {

using std::int64_t;

constexpr int kStreams = 4;

bool reduces(const Step& step) { return kind_of(step.op) == OpKind::reduction; }

class Nest {
 public:
  Nest(Memory& memory, const Region& region, const NestOptions& options, int64_t& scratch_bytes)
      : memory_(memory),
        builder_(memory.builder()),
        region_(region),
        options_(options),
        facts_(region, options.vector_bytes),
        last_(region.domain.rank() - 1),
        lanes_(options.is_written_out ? 1 : facts_.lanes),
        row_values_(region.steps.size(), -1),
        stores_of_(region.steps.size()) {
    for (const Store& store : region.stores) stores_of_[store.step].push_back(&store);
    assign_passes(scratch_bytes);
    fill_totals(scratch_bytes);
    version_ = memory.new_version();
    walk(0);
  }

 private:
  /// A reduction in the making. It has a running value for each number of lanes that has been used so far.
  struct Accumulator {
    int step;
    std::map<int, LineId, std::greater<>> by_lanes{};
  };

  /// `count` iterations from position `first` on, each of which takes `copies` vectors of `lanes`.
  struct Stretch {
    int64_t first;
    int64_t count;
    int copies;
    int lanes;
    int padding = 0;
    /// Whether each copy walks a share of the positions of its own. Otherwise the copies are neighbours.
    bool is_spread = false;
  };

  const Step& step(int index) const { return region_.steps[index]; }
  int step_count() const { return static_cast<int>(region_.steps.size()); }
  bool is_ranged(int axis) const { return has_axis(options_.ranged_axes, axis); }

  /// A value that a later pass needs is computed again if that is cheap, and otherwise kept in a row of scratch memory.
  void assign_passes(int64_t& scratch_bytes) {
    std::set<std::pair<int, int64_t>> loaded;
    for (const Step& each : region_.steps) {
      int pass = 0;
      for (const int operand : each.operands) pass = std::max(pass, pass_of_[operand]);
      pass_of_.push_back(each.reduced && reduces(each) ? pass + 1 : pass);
      pass_count_ = std::max(pass_count_, pass + (each.reduced && !reduces(each) ? 0 : 1));
      if (each.op == Op::input) loaded.emplace(each.access.slot, each.access.offset);
    }
    store_pass_ = pass_of_;
    for (const Store& store : region_.stores) {
      if (store.index >= 0 || loaded.contains({store.access.slot, store.access.offset}))
        store_pass_[store.step] = pass_count_ - 1;
    }
    const auto is_free = [&](int index) { return step(index).reduced || step(index).operands.empty(); };
    const auto keep = [&](int index) {
      const bool is_cheap = !has_formula(step(index).op) && std::ranges::all_of(step(index).operands, is_free);
      if (step(index).reduced || is_cheap || kept_.contains(index)) return;
      kept_[index] = {Memory::kScratchSlot, scratch_bytes, with_size(zero_strides(last_ + 1), last_, 1)};
      scratch_bytes += round_up(region_.domain[last_] * size_of(step(index).dtype), 64);
    };
    for (int index = 0; index < step_count(); ++index) {
      if (step(index).reduced) continue;
      if (store_pass_[index] > pass_of_[index]) keep(index);
      for (const int operand : step(index).operands) {
        if (pass_of_[operand] < pass_of_[index]) keep(operand);
      }
    }
  }

  void fill_totals(int64_t& scratch_bytes) {
    for (const Store& store : region_.stores) {
      const Step& total = step(store.step);
      if (!is_total(total)) continue;
      Region fill{region_.domain, 0, {{.op = Op::fill, .dtype = total.dtype}}, {{0, store.access}}};
      fill.steps[0].attributes = FillValue{reduction_identity(total.op, total.dtype)};
      for (int axis = 0; axis <= last_; ++axis) {
        if (store.access.strides[axis] == 0) fill.domain[axis] = 1;
      }
      add_region(memory_, normalised(coalesced(fill)), {options_.vector_bytes}, scratch_bytes);
    }
  }

  /// The ends of the segments of an axis, from 0 on.
  std::vector<int64_t> cuts(int axis) const {
    std::set<int64_t> all{0, region_.domain[axis]};
    for (const Box& box : region_.boxes) {
      for (const Bound& bound : box) {
        if (bound.axis == axis) all.insert({bound.begin, bound.end});
      }
    }
    for (int64_t position = 1; options_.is_written_out && position < region_.domain[axis]; ++position)
      all.insert(position);
    return {all.begin(), all.end()};
  }

  /// The iterations from `begin` to below `end` that start within the range of this call.
  CodeBuilder::Loop loop_over(int axis, int64_t begin, int64_t end, int64_t stride) {
    CodeBuilder::Loop loop{builder_.add_word(begin), builder_.add_word(end), stride};
    if (!is_ranged(axis)) return loop;
    const LineId from = builder_.add(Opcode::greater, memory_.load_word(options_.ranges, 2 * axis), loop.begin);
    const LineId ahead = builder_.add(Opcode::add, from, builder_.add_word(stride - 1 - begin));
    loop.begin =
        stride == 1
            ? from
            : builder_.add(Opcode::add, builder_.add(Opcode::bit_and, ahead, builder_.add_word(-stride)), loop.begin);
    loop.end = builder_.add(Opcode::lesser, memory_.load_word(options_.ranges, 2 * axis + 1), loop.end);
    return loop;
  }

  void walk(int axis) {
    if (axis == last_) return add_row();
    const std::vector<int64_t> ends = cuts(axis);
    for (std::size_t index = 1; index < ends.size(); ++index) {
      const int64_t begin = ends[index - 1];
      if (ends[index] - begin == 1 && !is_ranged(axis)) {
        row_.first[axis] = {-1, begin, begin};
        walk(axis + 1);
        continue;
      }
      builder_.add_loop(loop_over(axis, begin, ends[index], 1), [&](LineId counter) {
        row_.first[axis] = {counter, 0, begin};
        walk(axis + 1);
        return std::vector<LineId>();
      });
    }
  }

  void add_row() {
    add_row_values(0);
    for (pass_ = 0; pass_ < pass_count_; ++pass_) {
      add_pass();
      add_row_values(pass_ + 1);
    }
    row_.first[last_] = {};
    for (const Store& store : region_.stores) {
      const Step& stored = step(store.step);
      if (stored.reduced) memory_.store(place_of(memory_, store.access, stored.dtype, row_), row_values_[store.step]);
    }
  }

  /// The steps that have one value per row, and are known once `passes` passes have ended.
  void add_row_values(int passes) {
    if (region_.axes == 0) return;
    std::vector<bool> wanted(step_count());
    for (int index = 0; index < step_count(); ++index)
      wanted[index] = step(index).reduced && !reduces(step(index)) && pass_of_[index] == passes;
    row_.first[last_] = {};
    Iteration iteration(memory_, region_, facts_, {&row_, 1}, version_);
    iteration.compute(
        wanted, [&](int index) { return !wanted[index]; }, [&](int index, const Point&) { return row_values_[index]; },
        [&](int index) { row_values_[index] = iteration.value(0, index); });
  }

  /// Finds what this pass must compute, and how it adds up. Returns about how many instructions that takes.
  int plan_pass() {
    wanted_.assign(step_count(), false);
    accumulators_.clear();
    column_totals_.clear();
    int size = 0;
    for (int index = 0; index < step_count(); ++index) {
      const Step& each = step(index);
      if (reduces(each) && pass_of_[each.operands[0]] == pass_) {
        wanted_[each.operands[0]] = true;
        const bool is_along_row = each.reduced || stores_of_[index][0]->access.strides[last_] == 0;
        is_along_row ? accumulators_.push_back({index}) : column_totals_.push_back(index);
      }
      if (each.reduced || reduces(each)) continue;
      if (pass_of_[index] == pass_ && kept_.contains(index)) wanted_[index] = true;
      if (store_pass_[index] == pass_ && !stores_of_[index].empty()) wanted_[index] = true;
      const bool is_long = has_formula(each.op) && each.op >= Op::floor;
      if (pass_of_[index] == pass_) size += is_long ? 20 : 1;
    }
    for (const Store& store : region_.stores) {
      if (store.index >= 0 && pass_ == pass_count_ - 1 && !facts_.is_word[store.index]) wanted_[store.index] = true;
    }
    gate_ = size >= 48 ? find_pass_gate() : -1;
    return std::max(size, 1);
  }

  /// If all that this pass does is to add to totals in memory: a gate of all their terms.
  int find_pass_gate() const {
    std::vector<int> terms;
    for (const int total : column_totals_) {
      if (step(total).op == Op::sum) terms.push_back(step(total).operands[0]);
    }
    if (terms.empty() || terms.size() < column_totals_.size() || !accumulators_.empty()) return -1;
    for (int index = 0; index < step_count(); ++index) {
      const bool is_stored = kept_.contains(index) || !stores_of_[index].empty();
      if ((wanted_[index] && is_stored) || step(index).op == Op::require) return -1;
    }
    return find_gate(region_, terms);
  }

  /// Whether the work is mostly to add single elements at their indices. Neighbours often have the same index, and
  /// would then wait for each other, so it is done from several places that lie far apart.
  bool is_light_scatter(int size) const {
    const auto adds_elements = [&](const Store& store) {
      return store.adds && facts_.varies[store.index] && facts_.is_word[store.index];
    };
    return size <= 40 && !is_ranged(last_) && std::ranges::any_of(region_.stores, adds_elements);
  }

  /// A padded vector does the arithmetic once for all of its parts, but must join and split them.
  bool gains_from_padding(unsigned rest, int size) const {
    const auto is_moved = [](const Step& each) { return has_lane_stride(each.access); };
    return std::popcount(rest) > 1 &&
           size > 2 * (std::ranges::count_if(region_.steps, is_moved) + std::ssize(region_.stores)) + 4;
  }

  void add_pass() {
    const int size = plan_pass();
    if (!kept_.empty()) kept_version_ = memory_.new_version();
    int most_copies = size <= 32 ? 4 : (size <= 80 ? 2 : 1);
    while (most_copies > 1 && most_copies * accumulators_.size() > 8) most_copies /= 2;
    const int64_t granule = is_ranged(last_) ? options_.granule : std::numeric_limits<int>::max();

    const std::vector<int64_t> ends = cuts(last_);
    for (std::size_t index = 1; index < ends.size(); ++index) {
      int64_t position = ends[index - 1];
      const auto take = [&](int copies, int lanes) {
        const int64_t count = copies * lanes <= granule ? (ends[index] - position) / (copies * lanes) : 0;
        // A few iterations without a loop let the loop around them keep its values in registers.
        const bool is_straight = !is_ranged(last_) && (count == 1 || count * copies * size <= 160);
        for (int64_t done = 0; done < count; done += is_straight ? 1 : count)
          add_stretch({position + done * copies * lanes, is_straight ? 0 : count, copies, lanes});
        position += count * copies * lanes;
      };
      if (const int64_t share = (ends[index] - position) / kStreams; is_light_scatter(size) && share >= 32) {
        add_stretch({position, share, kStreams, 1, 0, true});
        position += share * kStreams;
      }
      for (int copies = most_copies; copies > 0; copies /= 2) take(copies, lanes_);
      const auto rest = static_cast<unsigned>(ends[index] - position);
      if (const auto lanes = static_cast<int>(std::bit_ceil(rest));
          lanes <= granule && gains_from_padding(rest, size)) {
        add_stretch({position, is_ranged(last_) ? 1 : 0, 1, lanes, lanes - static_cast<int>(rest)});
        continue;
      }
      for (int lanes = lanes_ / 2; lanes > 0; lanes /= 2) take(1, lanes);
    }
    for (Accumulator& accumulator : accumulators_) finish(accumulator);
  }

  LineId combine(int index, LineId a, LineId b) {
    return add_combination(builder_, step(index).op, step(index).dtype, a, b);
  }

  LineId identity(int index, int lanes) {
    return add_scalar(builder_, reduction_identity(step(index).op, step(index).dtype), lanes);
  }

  /// With a count of 0, it is one iteration without a loop.
  void add_stretch(const Stretch& stretch) {
    const auto [first, count, copies, lanes, padding, is_spread] = stretch;
    const int64_t spacing = is_spread ? count : lanes;
    const int64_t stride = is_spread ? lanes : copies * lanes;
    std::vector<LineId> running;  // per accumulator, per copy. Without a loop they have no value yet
    for (const Accumulator& accumulator : accumulators_) {
      for (int copy = 0; copy < copies; ++copy)
        running.push_back(count > 0 ? builder_.add_variable(identity(accumulator.step, lanes)) : -1);
    }
    const auto add_iteration_at = [&](LineId counter) {
      std::vector<Point> points(copies, row_);
      for (int copy = 0; copy < copies; ++copy) {
        points[copy].first[last_] = {counter, (counter < 0 ? stretch.first : 0) + copy * spacing, stretch.first};
        points[copy].lanes = stretch.lanes;
        points[copy].padding = stretch.padding;
      }
      if (gate_ < 0) return add_iteration(points, running);
      for (const Point& point : points) add_gated_iteration(point);
      return running;
    };
    if (count > 0) {
      CodeBuilder::Loop loop = loop_over(last_, first, first + count * stride, stride);
      loop.carries = running;
      builder_.add_loop(loop, add_iteration_at);
    } else {
      running = add_iteration_at(-1);
    }
    auto values = running.begin();
    for (Accumulator& accumulator : accumulators_) {
      for (int half = copies / 2; half > 0; half /= 2) {
        for (int copy = 0; copy < half; ++copy)
          values[copy] = combine(accumulator.step, values[copy], values[copy + half]);
      }
      for_each_part(builder_, *values, padding, [&](int /*first*/, LineId part) { merge(accumulator, part); });
      values += copies;
    }
  }

  void merge(Accumulator& accumulator, LineId value) {
    const auto [known, is_new] = accumulator.by_lanes.try_emplace(builder_[value].lanes, value);
    if (!is_new) known->second = combine(accumulator.step, known->second, value);
  }

  void finish(Accumulator& accumulator) {
    const int index = accumulator.step;
    while (accumulator.by_lanes.begin()->first > 1) {
      const LineId widest = accumulator.by_lanes.extract(accumulator.by_lanes.begin()).mapped();
      const LineId lower = builder_.add_half(widest, false);
      merge(accumulator, combine(index, lower, builder_.add_half(widest, true)));
    }
    row_values_[index] = accumulator.by_lanes[1];
    if (step(index).reduced) return;
    row_.first[last_] = {};
    const VectorPlace place = place_of(memory_, stores_of_[index][0]->access, step(index).dtype, row_);
    memory_.store(place, combine(index, memory_.load(place, memory_.new_version()), row_values_[index]));
  }

  /// Whether a step is known from an earlier pass.
  bool is_known(int index) const { return step(index).reduced || (pass_of_[index] < pass_ && kept_.contains(index)); }

  LineId known(int index, const Point& point) {
    if (step(index).reduced) return row_values_[index];
    return memory_.load(place_of(memory_, kept_[index], step(index).dtype, point), kept_version_);
  }

  /// The iteration's work is a patch, which runs only where the gate is not 0.
  void add_gated_iteration(const Point& point) {
    std::vector<bool> wanted(step_count());
    wanted[gate_] = true;
    Iteration first(memory_, region_, facts_, {&point, 1}, version_);
    first.compute(wanted, std::bind_front(&Nest::is_known, this), std::bind_front(&Nest::known, this), [](int) {});
    const LineId gate = first.value(0, gate_);
    const LineId zero = builder_.add_number(builder_[gate].type, builder_[gate].lanes, 0);
    builder_.add_patch(builder_.add_comparison(Opcode::not_equal, gate, zero),
                       [&] { add_iteration({&point, 1}, {}, gate); });
  }

  /// Returns the next value of each of `running`. `gate` is the value of the pass's gate, if it has one.
  std::vector<LineId> add_iteration(std::span<const Point> points, std::vector<LineId> running, LineId gate = -1) {
    Iteration iteration(memory_, region_, facts_, points, version_);
    const auto is_given = [&](int index) { return index == gate_ || is_known(index); };
    const auto given = [&](int index, const Point& point) { return index == gate_ ? gate : known(index, point); };
    iteration.compute(wanted_, is_given, given, [&](int index) {
      for (std::size_t copy = 0; copy < points.size(); ++copy) {
        const auto store = [&](const Access& access) {
          memory_.store(place_of(memory_, access, step(index).dtype, points[copy]), iteration.value(copy, index));
        };
        if (pass_of_[index] == pass_ && kept_.contains(index)) store(kept_[index]);
        for (const Store* each : stores_of_[index]) {
          if (store_pass_[index] == pass_ && each->index < 0) store(each->access);
        }
      }
    });

    const auto accumulated = [&](int index, LineId total, std::size_t copy) {
      const int operand = step(index).operands[0];
      if (total >= 0 && step(index).op == Op::sum) return iteration.add_to(total, copy, operand);
      const LineId term = iteration.value_with_lanes(copy, operand, points[0].lanes);
      return total < 0 ? term : combine(index, total, term);
    };
    for (std::size_t at = 0; at < running.size(); ++at)
      running[at] = accumulated(accumulators_[at / points.size()].step, running[at], at % points.size());
    for (std::size_t copy = 0; copy < points.size(); ++copy) {
      for (const int index : column_totals_) {
        const VectorPlace place = place_of(memory_, stores_of_[index][0]->access, step(index).dtype, points[copy]);
        memory_.store(place, accumulated(index, memory_.load(place, memory_.new_version()), copy));
      }
      for (const Store& store : region_.stores) {
        if (store.index >= 0 && pass_ == pass_count_ - 1) scatter(store, iteration, copy, points[copy]);
      }
    }
    return running;
  }

  /// Two lanes may have the same index, so they go one after the other.
  void scatter(const Store& store, Iteration& iteration, std::size_t copy, const Point& point) {
    const LineId values = iteration.value(copy, store.step);
    VectorPlace place = place_of(memory_, store.access, step(store.step).dtype, point);
    const auto index = [&](int lane) { return iteration.index_word(copy, store.index, lane); };
    const auto write = [&](const VectorPlace& to, LineId value) {
      value = builder_.with_lanes(value, to.lanes);
      memory_.store(to, store.adds ? builder_.add(Opcode::add, memory_.load(to, memory_.new_version()), value) : value);
    };
    if ((point.lanes == 1 || !facts_.varies[store.index]) && place.lane_bytes != 0) {
      place.address.terms.insert(place.address.terms.begin() + 1,
                                 {index(0), store.access.index_stride * size_of(place.dtype)});
      return write(place, values);
    }
    for (int lane = 0; lane < point.lanes - point.padding; ++lane)
      write(place.lane(lane, index(lane), store.access.index_stride), add_lane(builder_, values, lane));
  }

  Memory& memory_;
  CodeBuilder& builder_;
  const Region& region_;
  const NestOptions& options_;
  StepFacts facts_;
  int last_;   // the last axis
  int lanes_;  // of a whole vector
  LineId version_ = -1;
  LineId kept_version_ = -1;

  // Per step.
  std::vector<int> pass_of_;  // the passes that must have ended before it is known
  std::vector<int> store_pass_;
  std::vector<LineId> row_values_;
  std::vector<std::vector<const Store*>> stores_of_;
  std::map<int, Access> kept_;
  int pass_count_ = 1;

  // Where the code that is being added runs.
  Point row_;
  int pass_ = 0;
  std::vector<bool> wanted_;
  std::vector<Accumulator> accumulators_;
  std::vector<int> column_totals_;
  int gate_ = -1;
};

}  // namespace

void add_region(Memory& memory, const Region& region, const NestOptions& options, std::int64_t& scratch_bytes) {
  Nest(memory, region, options, scratch_bytes);
}

}  // namespace weft::detail
