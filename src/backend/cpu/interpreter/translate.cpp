// Chooses the operations for each step of a Region.

#include <algorithm>
#include <map>
#include <utility>

#include "backend/cpu/interpreter/scalar_loops.hpp"
#include "backend/cpu/interpreter/tile_code.hpp"

namespace weft::detail::cpu {

namespace {

class Translator {
 public:
  Translator(const Region& region, TileShape tile, const VectorKernels& kernels, Rows rows)
      : region_(region), kernels_(kernels) {
    program_.tile = tile;
    program_.has_whole_rows = rows == Rows::stay_whole && tile.columns == region.domain[-1];
    program_.outer_rank = region.domain.rank() - 2;
  }

  TileProgram run() {
    for (int index = 0; index < std::ssize(region_.steps); ++index) {
      const Step& step = region_.steps[index];
      const auto store = std::ranges::find(region_.stores, index, &Store::step);
      const Access* destination = store != region_.stores.end() ? &store->access : nullptr;
      const bool reduces = kind_of(step.op) == OpKind::reduction;
      reduced_ = step.reduced && !reduces;
      if (reduces && !reduces_whole_rows()) {
        place_of_.push_back(-1);
        reduce_across_rows(step, *destination);
        continue;
      }
      const auto first_new = static_cast<int>(code_.places.size());
      const int place = reduces ? reduce_rows(step) : translate_step(step);
      place_of_.push_back(place);
      reduced_ = step.reduced;
      if (destination != nullptr) write(place, *destination, first_new);
    }
    assemble(std::move(code_), program_);
    return std::move(program_);
  }

 private:
  // Places.

  const Place& at(int place) const { return code_.places[place]; }

  int add_place(const Place& place) {
    code_.places.push_back(place);
    return static_cast<int>(code_.places.size()) - 1;
  }

  int temporary(DType dtype, bool is_mask = false) {
    return add_place({.dtype = dtype, .is_mask = is_mask, .reduced = reduced_, .stride = size_of(dtype)});
  }

  Place place_in_memory(DType dtype, const Access& access, std::int64_t unit) const {
    const std::int64_t row_step = access.strides[-2] * unit;
    const std::int64_t column_step = access.strides[-1] * unit;
    Place place{dtype, false, reduced_, Origin{access.slot, access.offset, row_step, row_step, column_step}};
    for (int axis = 0; axis < program_.outer_rank; ++axis) place.outer_steps.push_back(access.strides[axis] * unit);
    place.stride = region_.domain[reduced_ ? -2 : -1] == 1 ? unit : (reduced_ ? row_step : column_step);
    return place;
  }
  int memory(DType dtype, const Access& access) { return add_place(place_in_memory(dtype, access, size_of(dtype))); }

  int constant(Scalar value) {
    const auto address = reinterpret_cast<std::intptr_t>(program_.constants.emplace_front(value).bytes());
    return add_place({.dtype = value.dtype(), .reduced = reduced_, .origin = Origin{Origin::kAbsolute, address}});
  }

  /// As the current operation sees it: a reduced value is one number for a whole row.
  std::int64_t stride_of(int place) const { return at(place).reduced && !reduced_ ? 0 : at(place).stride; }

  // Operations.

  int emit(LoopFunction function, int out, std::vector<int> in, bool is_map = true,
           std::array<std::int64_t, 2> parameters = {}) {
    code_.operations.push_back({function, out, std::move(in), parameters, reduced_, is_map});
    return out;
  }

  int copy(int from, int to) {
    return emit(copy_loop(at(from).dtype), to, {from}, false, {stride_of(from), at(to).stride});
  }

  /// The value with contiguous rows, which is all that a TileLoop can read.
  int dense(int place) {
    if (stride_of(place) == size_of(at(place).dtype)) return place;
    return copy(place, temporary(at(place).dtype, at(place).is_mask));
  }

  /// An op that has a vector kernel. Its operands are floats or masks, all of one width.
  int vector_map(Op op, std::vector<int> in, bool is_mask = false) {
    std::int64_t scalars = 0;
    for (std::size_t index = 0; index < in.size(); ++index) {
      if (stride_of(in[index]) == 0) {
        scalars |= 1 << index;
      } else {
        in[index] = dense(in[index]);
      }
    }
    const DType dtype = at(in[0]).dtype;
    return emit(kernels_[dtype].map(op), temporary(dtype, is_mask), std::move(in), true, {scalars});
  }

  /// Converts a bool between its forms, once, and as many times as it has values.
  int convert_bool(int place, DType form) {
    if (at(place).dtype == form) return place;
    if (const auto known = converted_.find({place, form}); known != converted_.end()) return known->second;
    const bool to_mask = is_floating(form);
    const int source = to_mask ? convert_bool(place, DType::boolean) : place;
    const bool was_reduced = std::exchange(reduced_, at(place).reduced);
    const int in = dense(source);
    const int result =
        emit(to_mask ? bool_to_mask_loop(form) : mask_to_bool_loop(at(place).dtype), temporary(form, to_mask), {in});
    reduced_ = was_reduced;
    return converted_[{place, form}] = result;
  }

  /// The value in its step's own dtype.
  int unmasked(int place) { return at(place).is_mask ? convert_bool(place, DType::boolean) : place; }

  int map(LoopFunction function, DType dtype, std::vector<int> in) {
    for (int& place : in) place = dense(unmasked(place));
    return emit(function, temporary(dtype), std::move(in));
  }

  void write(int place, const Access& access, int first_new) {
    place = unmasked(place);
    const Place destination = place_in_memory(at(place).dtype, access, size_of(at(place).dtype));
    if (place >= first_new && !at(place).origin && destination.stride == at(place).stride) {
      code_.places[place] = destination;
    } else {
      copy(place, add_place(destination));
    }
  }

  // Steps.

  int translate_step(const Step& step) {
    std::vector<int> in;
    for (const int operand : step.operands) in.push_back(place_of_[operand]);
    switch (step.op) {
      case Op::input: return memory(step.dtype, step.access);
      case Op::fill: return constant(step.attributes.as<FillValue>().value);
      case Op::matmul: {
        const std::int64_t size = size_of(step.dtype);
        return add_place(
            {step.dtype, false, false, Origin{Origin::kProduct, 0, program_.tile.columns * size}, {}, size});
      }
      case Op::iota: {
        const int positions =
            add_place(place_in_memory(step.dtype, {Origin::kAbsolute, step.access.offset, step.access.strides}, 1));
        return emit(iota_loop(step.dtype), temporary(step.dtype), {positions}, false, {at(positions).stride});
      }
      case Op::gather: {
        const bool one_per_row = stride_of(in[0]) == 0;
        const int indices = one_per_row ? in[0] : dense(in[0]);
        const int source = memory(step.dtype, step.access);
        return emit(gather_loop(step.dtype, one_per_row), temporary(step.dtype), {indices, source}, false,
                    {at(source).stride, step.access.index_stride * size_of(step.dtype)});
      }
      case Op::require: {
        in = {dense(unmasked(in[0])), dense(in[1]),
              add_place({.dtype = DType::i64, .origin = Origin{Origin::kFailure}})};
        return emit(require_loop(), temporary(step.dtype), in, false, {step.attributes.as<Ordinal>().number});
      }
      case Op::copy: {
        const int source = unmasked(in[0]);
        return copy(source, temporary(step.dtype));
      }
      default: return translate_arithmetic(step, in);
    }
  }

  int translate_arithmetic(const Step& step, const std::vector<int>& in) {
    const DType dtype = region_.steps[step.operands.back()].dtype;
    if (!is_native(dtype) || !is_native(step.dtype)) {
      return map(kernels_.conversion(step.op, dtype, step.dtype), step.dtype, in);
    }
    if (step.op == Op::cast) {
      if (!at(in[0]).is_mask || !is_floating(step.dtype)) return map(cast_loop(dtype, step.dtype), step.dtype, in);
      return vector_map(Op::logical_and, {convert_bool(in[0], step.dtype), constant(Scalar(1).to(step.dtype))});
    }
    const auto mask = std::ranges::find_if(in, [&](int place) { return at(place).is_mask; });
    if (mask != in.end()) {
      const DType form = at(*mask).dtype;
      if (step.op == Op::logical_not) return vector_map(step.op, in, true);
      if (step.op == Op::logical_and || step.op == Op::logical_or)
        return vector_map(step.op, {convert_bool(in[0], form), convert_bool(in[1], form)}, true);
    }
    if (!is_floating(dtype) || kernels_[dtype].map(step.op) == nullptr)
      return map(scalar_map(step.op, dtype), step.dtype, in);
    if (step.op == Op::where) return vector_map(step.op, {convert_bool(in[0], dtype), in[1], in[2]});
    return vector_map(step.op, in, step.dtype == DType::boolean);
  }

  // Reductions.

  bool reduces(int axis) const { return has_axis(region_.axes, region_.domain.rank() + axis); }

  bool reduces_whole_rows() const {
    return region_.axes == axis_bit(region_.domain.rank() - 1) && program_.has_whole_rows;
  }

  int reduce_rows(const Step& step) {
    const int in = dense(unmasked(place_of_[step.operands[0]]));
    const int out = add_place({.dtype = step.dtype, .reduced = true, .stride = size_of(step.dtype)});
    const bool is_float = is_floating(step.dtype);
    return emit(is_float ? kernels_[step.dtype].reduce_rows(step.op) : scalar_reduce_rows(step.op, step.dtype), out,
                {in}, false);
  }

  void reduce_columns(const Step& step, int out) {
    const int in = dense(unmasked(place_of_[step.operands[0]]));
    const bool is_float = is_floating(step.dtype);
    emit(is_float ? kernels_[step.dtype].reduce_columns(step.op) : scalar_reduce_columns(step.op, step.dtype), out,
         {in}, false);
  }

  /// A reduction whose results are not each within one row of one tile.
  void reduce_across_rows(const Step& step, const Access& result) {
    if (region_.axes == axis_bit(region_.domain.rank() - 2) && program_.tile.rows == region_.domain[-2]) {
      return reduce_columns(step, memory(step.dtype, result));
    }
    const DType total = accumulator_dtype(step.op, step.dtype);
    const std::int64_t count = extent(region_.domain, ~region_.axes);
    program_.totals.push_back({step.op, step.dtype, program_.scratch_bytes, count, result});
    const Access totals{Origin::kScratch, program_.scratch_bytes, result.strides};
    program_.scratch_bytes += round_up(count * size_of(total), 64);

    const bool by_columns = !reduces(-1) && reduces(-2);
    int partial = -1;
    if (reduces(-1)) {
      partial = reduce_rows(step);
      reduced_ = true;
    } else if (by_columns) {
      partial = temporary(step.dtype);
      reduce_columns(step, partial);
    } else {
      partial = dense(unmasked(place_of_[step.operands[0]]));
    }
    const int out = memory(total, totals);
    emit(accumulate_loop(step.op, step.dtype), out, {partial}, false, {at(out).stride, by_columns ? 1 : 0});
  }

  const Region& region_;
  const VectorKernels& kernels_;
  TileProgram program_;
  TileCode code_;
  std::vector<int> place_of_;  // per step
  std::map<std::pair<int, DType>, int> converted_;
  bool reduced_ = false;  // whether the operations now being made run once per row
};

}  // namespace

TileProgram translate(const Region& region, TileShape tile, const VectorKernels& kernels, Rows rows) {
  return Translator(region, tile, kernels, rows).run();
}

}  // namespace weft::detail::cpu
