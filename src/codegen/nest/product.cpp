// The result is computed in *tiles* of a few rows by a few vectors, whose sums stay in registers for the whole depth.
// If a row is not a whole number of vectors, its last vector overlaps the one before.
//
// A result of very few columns would leave most lanes empty. It is computed as *dots*, with the depth in the lanes.

#include "codegen/nest/product.hpp"

#include <algorithm>
#include <bit>

#include "codegen/epilogue.hpp"
#include "codegen/nest/iteration.hpp"
#include "codegen/nest/nest.hpp"
#include "codegen/nest/operations.hpp"
#include "codegen/region.hpp"

namespace weft::detail {

namespace {

using std::int64_t;

class ProductWriter {
 public:
  ProductWriter(Memory& memory, Product product, int vector_bytes, int64_t& scratch_bytes)
      : memory_(memory),
        builder_(memory.builder()),
        product_(std::move(product)),
        vector_bytes_(vector_bytes),
        scratch_bytes_(scratch_bytes),
        last_(domain().rank() - 1),
        full_lanes_(static_cast<int>(vector_bytes / size_of(product_.dtype))),
        uses_dots_(prefers_dots()),
        lanes_(lanes_for(uses_dots_ ? product_.depth : domain()[-1])) {}

  void run() {
    lay_out_b();
    Region& epilogue = product_.epilogue;
    const auto is_sum = [](const Step& step) { return step.op == Op::matmul; };
    sum_step_ = static_cast<int>(std::ranges::find_if(epilogue.steps, is_sum) - epilogue.steps.begin());
    Access sums{Memory::kScratchSlot, scratch_bytes_, contiguous_strides(domain())};
    Region apart = epilogue;
    load_product_from(apart, sums);
    apart = normalised(coalesced(std::move(apart)));
    epilogue.steps[sum_step_].access.strides = sums.strides;

    // Where the epilogue has other lanes than the sums, it is a Region of its own.
    const int sum_lanes = uses_dots_ ? 1 : lanes_;
    const bool is_apart = StepFacts(epilogue, vector_bytes_).lanes < sum_lanes ||
                          (epilogue.steps.size() > 1 && apart.domain[-1] >= 2 * sum_lanes && sum_lanes < full_lanes_);
    if (is_apart) {
      scratch_bytes_ += round_up(domain().elements() * size_of(product_.dtype), 64);
      epilogue = {domain(), 0, {epilogue.steps[sum_step_]}, {{0, sums}}};
      sum_step_ = 0;
    }
    version_ = memory_.new_version();
    walk(0, StepFacts(epilogue, vector_bytes_));
    if (is_apart) add_region(memory_, apart, {vector_bytes_}, scratch_bytes_);
  }

 private:
  /// The sums of some rows, for a few Points in each. The first sum is that of `points[0]`.
  struct Tile {
    std::vector<Point> points;
    std::size_t width;  // in Points
  };

  const Shape& domain() const { return product_.epilogue.domain; }
  int lanes_for(int64_t count) const {
    return static_cast<int>(std::min<std::uint64_t>(std::bit_floor<std::uint64_t>(count), full_lanes_));
  }

  /// By the instructions for one row.
  bool prefers_dots() const {
    const int64_t columns = domain()[-1];
    const int64_t depth = product_.depth;
    const int lanes = lanes_for(depth);
    const int64_t as_dots = columns * (depth / lanes + 2 * (depth % lanes) + std::bit_width<unsigned>(lanes));
    return product_.a.strides[-1] == 1 && as_dots < depth * ceil_div(columns, lanes_for(columns));
  }

  /// Copies b, unless it is contiguous along the lanes, or too few rows use it.
  void lay_out_b() {
    Access& b = product_.b;
    const int along = uses_dots_ ? last_ - 1 : last_;
    if (b.strides[along] == 1 || lanes_ == 1 || domain()[-2] == 1) return;
    Shape shape = with_size(domain(), last_ - 1, product_.depth);
    for (int axis = 0; axis < last_ - 1; ++axis) shape[axis] = b.strides[axis] != 0 ? shape[axis] : 1;
    const auto oriented = [&](Shape sizes) {
      std::swap(sizes[along], sizes[last_]);
      return sizes;
    };
    const Access copy{Memory::kScratchSlot, scratch_bytes_, contiguous_strides(oriented(shape))};
    scratch_bytes_ += round_up(shape.elements() * size_of(product_.dtype), 64);
    const Step load{Op::input, product_.dtype, false, {}, {b.slot, b.offset, oriented(b.strides)}};
    add_region(memory_, normalised(coalesced({oriented(shape), 0, {load}, {{0, copy}}})), {vector_bytes_},
               scratch_bytes_);
    b = {copy.slot, copy.offset, oriented(copy.strides)};
    for (int axis = 0; axis < last_ - 1; ++axis) b.strides[axis] *= shape[axis] > 1 ? 1 : 0;
  }

  /// Calls `add_block` at `count` positions of an axis, which lie `step` apart.
  void repeat(int axis, int64_t first, int64_t count, int64_t step, const std::function<void()>& add_block) {
    corner_.first[axis] = {-1, first};
    if (count == 1) add_block();
    if (count <= 1) return;
    builder_.add_loop({builder_.add_word(first), builder_.add_word(first + count * step), step}, [&](LineId counter) {
      corner_.first[axis] = {counter};
      add_block();
      return std::vector<LineId>();
    });
  }

  void walk(int axis, const StepFacts& facts) {
    if (axis < last_ - 1) return repeat(axis, 0, domain()[axis], 1, [&] { walk(axis + 1, facts); });
    const int64_t rows = domain()[-2];
    const int lanes = uses_dots_ ? 1 : lanes_;
    const int64_t vectors = ceil_div(domain()[-1], lanes);
    // AVX2 has 16 registers, and the others have 32.
    const int64_t most_sums = vector_bytes_ == 32 ? 12 : 24;
    const int64_t widest = rows == 1 ? most_sums / 2 : (rows <= 3 ? most_sums / 4 : most_sums / 6);
    const int64_t width = std::min(vectors, std::max(ceil_div(vectors, ceil_div(vectors, widest)), int64_t{2}));
    // A vector and the one that it overlaps are in the same tile, since the epilogue may overwrite what it reads.
    const int64_t rest = vectors % width + (vectors % width == 1 || vectors * lanes > domain()[-1] ? width : 0);
    const int64_t last_width = rest > width + 1 ? rest - width : rest;
    const auto add_columns = [&](int64_t first, int64_t count, int64_t own_width) {
      int64_t height =
          std::min({rows, std::max<int64_t>((most_sums - (own_width > 2 ? 2 : 0)) / std::max<int64_t>(own_width, 1), 1),
                    int64_t{12}});
      // A height that divides the rows needs only one kind of tile.
      for (int64_t lower = height; lower * own_width >= 8 && rows % height != 0 && rows <= 64; --lower) {
        if (rows % lower == 0) height = lower;
      }
      // Rows go outside, so that memory is walked in order and the processor fetches it ahead.
      const auto add_band = [&](int64_t own_height) {
        repeat(last_, first * lanes, count, own_width * lanes, [&] { add_tile(own_height, own_width, lanes, facts); });
      };
      if (count == 0) return;
      repeat(last_ - 1, 0, rows / height, height, [&] { add_band(height); });
      repeat(last_ - 1, rows - rows % height, rows % height > 0 ? 1 : 0, 0, [&] { add_band(rows % height); });
    };
    add_columns(0, (vectors - last_width) / width, width);
    if (last_width > 0) add_columns(vectors - last_width, 1, last_width);
  }

  void add_tile(int64_t height, int64_t width, int lanes, const StepFacts& facts) {
    Tile tile{{}, static_cast<std::size_t>(width)};
    for (int64_t number = 0; number < height * width; ++number) {
      Point& point = tile.points.emplace_back(corner_);
      point.lanes = lanes;
      point.first[last_ - 1].offset += number / width;
      int64_t& column = point.first[last_].offset;
      column = std::min(column + number % width * lanes, domain()[-1] - lanes);
    }
    std::vector<LineId> sums = add_sums(tile, Guard::none);
    if (product_.guard != Guard::none) repair(tile, sums);

    std::vector<bool> wanted(product_.epilogue.steps.size());
    for (const Store& store : product_.epilogue.stores) wanted[store.step] = true;
    // Whole rows go together, and enough of them to hide the latency of a long formula.
    const std::size_t group = tile.width * std::max<std::size_t>((vector_bytes_ == 32 ? 4 : 8) / tile.width, 1);
    for (std::size_t first = 0; first < sums.size(); first += group) {
      const auto points = std::span<const Point>(tile.points).subspan(first, std::min(group, sums.size() - first));
      Iteration iteration(memory_, product_.epilogue, facts, points, version_);
      const auto sum_at = [&](int /*step*/, const Point& point) { return sums[&point - tile.points.data()]; };
      iteration.compute(
          wanted, [&](int step) { return step == sum_step_; }, sum_at,
          [&](int step) {
            for (const Store& store : product_.epilogue.stores) {
              for (std::size_t number = 0; store.step == step && number < points.size(); ++number) {
                memory_.store(place_of(memory_, store.access, product_.epilogue.steps[step].dtype, points[number]),
                              iteration.value(number, step));
              }
            }
          });
    }
  }

  /// Adds the terms at one position of the depth, or for dots at `lanes` of them. A sum of -1 has no term yet.
  void add_terms(const Tile& tile, AxisPosition depth, int lanes, Guard guard, std::span<LineId> sums) {
    const auto factor = [&](const Access& access, Point point, int depth_axis) {
      point.first[depth_axis] = depth;
      VectorPlace place = place_of(memory_, access, product_.dtype, point);
      place.lanes = lanes;
      place.lane_bytes = uses_dots_ ? access.strides[depth_axis] * size_of(product_.dtype)
                                    : (depth_axis == last_ ? 0 : place.lane_bytes);
      return builder_.with_lanes(memory_.load(place, version_), lanes);
    };
    for (std::size_t number = 0; number < sums.size(); ++number) {
      const LineId b = factor(product_.b, tile.points[number], last_ - 1);
      const LineId a = factor(product_.a, tile.points[number], last_);
      LineId& sum = sums[number];
      if (guard == Guard::none) {
        sum = sum < 0 ? builder_.add(Opcode::multiply, a, b) : builder_.add(Opcode::fma, a, b, sum);
        continue;
      }
      const auto is_zero = [&](LineId x) {
        return builder_.add_comparison(Opcode::equal, x, builder_.add_number(builder_[x].type, lanes, 0));
      };
      LineId term = builder_.add(Opcode::multiply, a, b);
      if (guards(guard, 0)) term = builder_.add(Opcode::and_not, is_zero(a), term);
      if (guards(guard, 1)) term = builder_.add(Opcode::and_not, is_zero(b), term);
      sum = sum < 0 ? term : builder_.add(Opcode::add, sum, term);
    }
  }

  std::vector<LineId> add_sums(const Tile& tile, Guard guard) {
    const auto count = std::ssize(tile.points);
    const int64_t stride = uses_dots_ ? lanes_ : 1;
    const int64_t steps = product_.depth / stride;
    // With few sums, each multiply-add would wait for the one before. So the depth is dealt out among several *ways*.
    const int64_t ways = guard == Guard::none ? std::clamp<int64_t>(std::min(8 / count, steps / 4), 1, 4) : 1;
    const int64_t unrolled = guard == Guard::none ? ways * std::max<int64_t>(16 / (ways * count), 1) : 1;
    const bool is_straight = steps * count <= (guard == Guard::none ? (domain()[-2] == 1 ? 256 : 48) : count);
    const int64_t looped = is_straight ? 0 : steps / unrolled * unrolled;
    std::vector<LineId> sums(ways * count, -1);
    const auto add_steps = [&](LineId counter, int64_t first, int64_t last) {
      for (int64_t step = first; step < last; ++step)
        add_terms(tile, {counter, step * stride}, lanes_, guard, std::span(sums).subspan(step % ways * count, count));
      return sums;
    };
    if (looped > 0) {
      for (LineId& sum : sums) sum = builder_.add_variable(builder_.add_number(code_type(product_.dtype), lanes_, 0));
      const CodeBuilder::Loop loop{builder_.add_word(0), builder_.add_word(looped * stride), unrolled * stride, sums};
      builder_.add_loop(loop, [&](LineId counter) { return add_steps(counter, 0, unrolled); });
      sums = loop.carries;
    }
    add_steps(-1, looped, steps);
    for (int64_t number = (ways - 1) * count - 1; number >= 0; --number)
      sums[number] = builder_.add(Opcode::add, sums[number], sums[number + count]);
    sums.resize(count);
    for (LineId& sum : sums) {
      while (uses_dots_ && builder_[sum].lanes > 1)
        sum = builder_.add(Opcode::add, builder_.add_half(sum, false), builder_.add_half(sum, true));
    }
    for (int64_t position = steps * stride; position < product_.depth; ++position)
      add_terms(tile, {-1, position}, 1, guard, sums);
    return sums;
  }

  /// A guard matters only where a factor is not finite. One such element of b spoils a whole column of the result, and
  /// one of a spoils a whole row, so the edges of a tile show whether it must be computed again with care.
  void repair(const Tile& tile, std::vector<LineId>& sums) {
    LineId total = -1;
    for (std::size_t number = 0; number < sums.size(); ++number) {
      const bool is_edge =
          (guards(product_.guard, 0) && number < tile.width) || (guards(product_.guard, 1) && number % tile.width == 0);
      if (is_edge) total = total < 0 ? sums[number] : builder_.add(Opcode::add, total, sums[number]);
    }
    const LineId nothing = builder_.add(Opcode::subtract, total, total);
    const LineId is_spoilt = builder_.add_comparison(Opcode::unordered, nothing, nothing);
    for (LineId& sum : sums) sum = builder_.add_variable(sum);
    const auto compute_again = [&] {
      const std::vector<LineId> careful = add_sums(tile, product_.guard);
      for (std::size_t number = 0; number < sums.size(); ++number) builder_.assign(sums[number], careful[number]);
    };
    builder_.add_patch(is_spoilt, compute_again, true);
  }

  Memory& memory_;
  CodeBuilder& builder_;
  Product product_;
  int vector_bytes_;
  int64_t& scratch_bytes_;
  int last_;  // the last axis
  int full_lanes_;
  bool uses_dots_;
  int lanes_;  // of the multiply-adds
  int sum_step_ = 0;
  LineId version_ = -1;
  Point corner_;  // of the tile that is being added
};

}  // namespace

bool suits_generation(const Product& product, int vector_bytes) {
  const Shape& domain = product.epilogue.domain;
  const int64_t size = size_of(product.dtype);
  if (!is_floating(product.dtype) || !can_generate(product.epilogue) || has_calls(product.epilogue)) return false;
  if (product.operand_dtype != product.dtype) return false;
  // A b that is not contiguous along the lanes is gathered an element at a time, which pays only if it is tiny.
  const bool is_gathered = product.b.strides[-1] != 1 && product.b.strides[-2] != 1;
  const int64_t b_elements = product.depth * domain[-1];
  const bool is_transposed = product.b.strides[-1] != 1 && domain[-1] * size >= vector_bytes;
  return b_elements * size <= 16 << 10 && domain.elements() * product.depth * size <= 1 << 20 &&
         product.depth <= kLongestFloat32Sum && (!(is_gathered || is_transposed) || b_elements <= 2 * domain[-2] + 128);
}

void add_product(Memory& memory, const Product& product, int vector_bytes, int64_t& scratch_bytes) {
  ProductWriter(memory, product, vector_bytes, scratch_bytes).run();
}

}  // namespace weft::detail
