// Instructions that could be unrolled, and that use each other, form an *island*. An island is unrolled whole or not at
// all, by a rough count of the cycles that it takes either way.

#include "compiler/passes/small_axes.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "codegen/nest/operations.hpp"

namespace weft::detail {

AxisMask SmallAxes::small(const Shape& shape) const {
  AxisMask mask = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) mask |= is_small(shape[axis]) ? axis_bit(axis) : 0;
  return mask;
}

namespace {

using std::int64_t;

/// The most instructions that one may become, and that a whole Program may grow by.
constexpr int64_t kMostPerInstruction = 1024;
constexpr int64_t kMostAdded = 60'000;
constexpr double kCachedInstructions = 6'000;

class IslandFinder {
 public:
  IslandFinder(const Program& program, int vector_bytes, SmallAxes axes)
      : program_(program), vector_bytes_(vector_bytes), axes_(axes), island_of_(program.code.size(), -1) {}

  /// Returns the cycles saved.
  double choose(std::vector<bool>& is_unrolled) {
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (!can_unroll(program_[id])) continue;
      island_of_[id] = id;
      for (const ValueId operand : split_operands(program_[id])) {
        if (island_of_[operand] >= 0 && axes_.small(shape_of(operand)) != 0) island_of_[root(operand)] = root(id);
      }
    }
    std::map<int, Island> islands = measure_islands();
    double saved = 0;
    int64_t added = 0;
    for (auto& [id, island] : islands) {
      island.is_chosen = island.unrolled < 0.85 * island.whole && added + island.size <= kMostAdded;
      // Long code takes long to compile, and overflows the processor's cache of instructions.
      const double slowed = island.unrolled * (1 + static_cast<double>(island.size) / kCachedInstructions);
      saved += island.is_chosen ? std::max(island.whole - slowed, 1.0) : 0;
      added += island.is_chosen ? island.size : 0;
    }
    is_unrolled.assign(program_.code.size(), false);
    for (ValueId id = 0; id < program_.size(); ++id)
      is_unrolled[id] = island_of_[id] >= 0 && islands[root(id)].is_chosen;
    return saved;
  }

 private:
  struct Island {
    double whole = 0;
    double unrolled = 0;
    int64_t size = 0;
    bool is_chosen = false;
  };

  const Shape& shape_of(ValueId id) const { return program_[id].spec.shape; }

  int root(ValueId id) {
    while (island_of_[id] != id) id = island_of_[id] = island_of_[island_of_[id]];
    return id;
  }

  /// The source of a gather stays whole.
  static std::span<const ValueId> split_operands(const Instruction& instruction) {
    return std::span(instruction.operands).subspan(instruction.op == Op::gather ? 1 : 0);
  }

  /// The long sizes, and between them the product of each run of small ones.
  std::vector<int64_t> structure(const Shape& shape) const {
    std::vector<int64_t> runs{1};
    for (const int64_t size : shape) {
      if (axes_.is_long(size)) runs.insert(runs.end(), {size, 1});
      if (!axes_.is_long(size)) runs.back() *= size;
    }
    return runs;
  }

  int64_t unrolled_size(const Instruction& instruction) const {
    const Shape& first = shape_of(instruction.operands[0]);
    if (kind_of(instruction.op) == OpKind::reduction) return axes_.part_count(first);
    return axes_.part_count(instruction.spec.shape) * (instruction.op == Op::matmul ? 2 * first.back() : 1);
  }

  bool can_unroll(const Instruction& instruction) const {
    const auto& [op, spec, operands, attributes] = instruction;
    if (operands.empty() || kind_of(op) == OpKind::compound || op == Op::result) return false;
    const Shape& first = shape_of(operands[0]);
    if (!can_generate(op, program_[operands.back()].spec.dtype, spec.dtype) ||
        unrolled_size(instruction) > kMostPerInstruction ||
        (axes_.small(spec.shape) == 0 && (op == Op::gather || axes_.small(first) == 0))) {
      return false;
    }
    if (op != Op::gather && axes_.part_count(first) > kMostPerInstruction) return false;
    const auto is_long_there = [&](ValueId id) { return axes_.is_long(shape_of(id)[instruction.attributes.axis()]); };
    switch (op) {
      case Op::reshape: return structure(first) == structure(spec.shape);
      case Op::slice: return !is_long_there(operands[0]) || !axes_.is_small(spec.shape[attributes.axis()]);
      case Op::pad:
      case Op::concat:
        return !axes_.is_long(spec.shape[attributes.axis()]) || std::ranges::all_of(operands, is_long_there);
      case Op::matmul:
        return !axes_.is_long(first.back()) && !(axes_.is_long(spec.shape[-1]) && axes_.is_long(spec.shape[-2]));
      default:
        return op == Op::gather || op == Op::transpose || op == Op::broadcast || op == Op::barrier ||
               kind_of(op) == OpKind::elementwise || kind_of(op) == OpKind::reduction;
    }
  }

  int64_t lanes(DType dtype) const { return vector_bytes_ / std::max<int64_t>(size_of(dtype), 4); }

  /// For a row. The one at its end may be padded, which costs a little more.
  double vectors(int64_t length, DType dtype) const {
    const int64_t full = length / lanes(dtype);
    const int parts = std::popcount<std::uint64_t>(length % lanes(dtype));
    return static_cast<double>(full) + (parts > 1 ? 0.75 + 0.25 * parts : parts);
  }

  double vectors_by_row(const Shape& shape, DType dtype) const {
    const Shape squeezed = without_axes(shape, unit_axes(shape));
    if (squeezed.empty()) return 1;
    const int64_t rows = squeezed.elements() / squeezed.back();
    return static_cast<double>(rows) * vectors(squeezed.back(), dtype);
  }

  /// Whether the last axis is small, so that the parts of a value in memory lie between each other.
  bool is_interleaved(const Shape& shape) const {
    const Shape squeezed = without_axes(shape, unit_axes(shape));
    return !squeezed.empty() && axes_.is_small(squeezed.back());
  }

  static double cycles_of(Op op) {
    if (op >= Op::floor) return 8;
    return op == Op::divide || op == Op::sqrt ? 4 : 0.5;
  }

  double whole_cycles(const Instruction& instruction) const {
    const auto& [op, spec, operands, attributes] = instruction;
    const Shape& first = shape_of(operands[0]);
    if (op == Op::reshape || op == Op::barrier) return 0;
    if (op == Op::matmul) {
      const int64_t matrices = spec.shape.elements() / spec.shape[-1] / spec.shape[-2];
      return 25 * static_cast<double>(matrices) +
             vectors_by_row(spec.shape, spec.dtype) * (1 + 0.5 * static_cast<double>(first.back()));
    }
    const bool reduces = kind_of(op) == OpKind::reduction;
    const Shape& domain = reduces ? first : spec.shape;
    const double by_row = vectors_by_row(domain, spec.dtype);
    if (kind_of(op) == OpKind::elementwise) {
      const auto is_plain = [&](ValueId id) {
        return shape_of(id).elements() == 1 || shape_of(id).elements() == domain.elements();
      };
      if (std::ranges::all_of(operands, is_plain)) return cycles_of(op) * vectors(domain.elements(), spec.dtype);
      return (cycles_of(op) + (is_interleaved(domain) ? 1 : 0)) * by_row + (is_interleaved(domain) ? 8 : 0);
    }
    // These end a kernel, so their values pass through memory. That costs little more where rows are long.
    if (!is_interleaved(domain) && !is_interleaved(first)) return kind_of(op) == OpKind::view ? 0 : 0.5 * by_row;
    const bool is_along_rows = reduces && spec.shape.back() != first.back();
    return 16 + 1.5 * by_row + (is_along_rows ? 3 * static_cast<double>(spec.shape.elements()) : 0);
  }

  double unrolled_cycles(const Instruction& instruction) const {
    const auto& [op, spec, operands, attributes] = instruction;
    const Shape& domain = kind_of(op) == OpKind::reduction ? shape_of(operands[0]) : spec.shape;
    const bool is_wiring = (op == Op::concat || op == Op::pad) && !axes_.is_long(domain[attributes.axis()]);
    if (kind_of(op) == OpKind::view || is_wiring) return 0;
    if (op == Op::gather) return static_cast<double>(domain.elements());
    const double each = op == Op::matmul ? 0.25 : cycles_of(op);
    return each * static_cast<double>(unrolled_size(instruction)) *
           vectors_by_row(axes_.part_shape(domain), spec.dtype);
  }

  /// To take a value apart or to put it together.
  double border_cycles(ValueId id) const {
    const auto& [shape, dtype, device] = program_[id].spec;
    if (program_[id].op == Op::fill || axes_.small(shape) == 0) return 0;
    return is_interleaved(shape) ? 0.6 * static_cast<double>(shape.elements()) : vectors_by_row(shape, dtype);
  }

  std::map<int, Island> measure_islands() {
    std::map<int, Island> islands;
    std::vector<bool> is_charged(program_.code.size());
    const auto charge = [&](ValueId value, ValueId member) {
      if (!is_charged[value]) islands[root(member)].unrolled += border_cycles(value);
      is_charged[value] = true;
    };
    for (ValueId id = 0; id < program_.size(); ++id) {
      const Instruction& instruction = program_[id];
      for (const ValueId operand : instruction.operands) {
        const bool stays_whole =
            island_of_[id] < 0 || (instruction.op == Op::gather && operand == instruction.operands[0]);
        if (stays_whole && island_of_[operand] >= 0) charge(operand, operand);
        if (!stays_whole && island_of_[operand] < 0) charge(operand, id);
      }
      if (island_of_[id] < 0) continue;
      Island& island = islands[root(id)];
      island.whole += whole_cycles(instruction);
      island.unrolled += unrolled_cycles(instruction);
      island.size += kind_of(instruction.op) == OpKind::view ? 0 : unrolled_size(instruction);
    }
    for (const ValueId output : program_.outputs) {
      if (island_of_[output] >= 0) charge(output, output);
    }
    return islands;
  }

  const Program& program_;
  int vector_bytes_;
  SmallAxes axes_;
  std::vector<int> island_of_;  // a forest for union-find. It is negative where an instruction stays whole
};

}  // namespace

Unrolling choose_unrolling(const Program& program, const Target& target) {
  Unrolling best;
  double most_saved = 0;
  // A Program this large would take too long to compile, and too much memory.
  if (program.size() > kMostAdded) return best;
  for (const int64_t limit : {4, 8, 16}) {
    Unrolling candidate{{limit}};
    const double saved =
        IslandFinder(program, target.generated_vector_bytes, candidate.axes).choose(candidate.is_unrolled);
    if (saved > most_saved) std::tie(best, most_saved) = std::pair{std::move(candidate), saved};
  }
  return best;
}

}  // namespace weft::detail
