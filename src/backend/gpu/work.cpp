#include "backend/gpu/work.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "codegen/epilogue.hpp"

namespace weft::detail::gpu {

namespace {

using std::int64_t;

/// The multiply-adds from which a library's faster inner loop outweighs its latency and a separate epilogue.
constexpr double kLibraryWork = 1 << 28;
/// The same for convolutions, whose generated kernels reuse nothing that they load.
constexpr double kLibraryConvolutionWork = 1 << 25;
constexpr int64_t kMaxLibrarySize = std::numeric_limits<int>::max();

Location reserve_partials(Scratch& scratch, int64_t elements, DType dtype) {
  const int64_t end = scratch.partials_bytes + round_up(elements * size_of(dtype), 256);
  return {scratch.partials_slot, std::exchange(scratch.partials_bytes, end)};
}

Location location_of(const Access& access) { return {access.slot, access.offset}; }

Step load(Location location, const Shape& shape, DType dtype) {
  return {Op::input, dtype, false, {}, {location.slot, location.offset, contiguous_strides(shape)}};
}

std::vector<Work> region_work(const Region& region, const CodeOptions& options, Scratch& scratch) {
  Split split{parts_for(region, options)};
  if (split.parts == 1) return {generate(region, split, options)};

  Region totals{{split.parts, extent(region.domain, ~region.axes)}, axis_bit(0)};
  for (const Store& store : region.stores) {
    const Step& step = region.steps[store.step];
    split.partials.push_back(reserve_partials(scratch, step.reduced ? totals.domain.elements() : 0, step.dtype));
    if (!step.reduced) continue;
    const int loaded = static_cast<int>(totals.steps.size());
    totals.steps.push_back(load(split.partials.back(), totals.domain, step.dtype));
    totals.steps.push_back({step.op, step.dtype, true, {loaded}});
    totals.stores.push_back({loaded + 1, {store.access.slot, store.access.offset, {0, 1}}});
  }
  return {generate(region, split, options), generate(totals, {}, options)};
}

/// The epilogue, as the tail of a sum over a new first axis.
Region after_partials(Region epilogue, Location partials, int64_t parts, DType dtype) {
  epilogue.domain = splice(epilogue.domain, 0, 0, {parts});
  epilogue.axes = axis_bit(0);
  for (Step& step : epilogue.steps) {
    for (int& operand : step.operands) ++operand;
    if (step.op == Op::matmul) step = {Op::sum, dtype, true, {0}};
    step.reduced = true;
    step.access.strides = splice(step.access.strides, 0, 0, {0});
  }
  for (Store& store : epilogue.stores) {
    ++store.step;
    store.access.strides = splice(store.access.strides, 0, 0, {0});
  }
  epilogue.steps.insert(epilogue.steps.begin(), load(partials, epilogue.domain, dtype));
  return epilogue;
}

/// Empty if a library cannot read the matrices with these strides.
std::optional<LibraryMatrix> library_matrix(const Access& access, const Shape& shape) {
  const int rank = shape.rank();
  const Shape batched{extent(shape, all_axes(rank - 2)), shape[-2], shape[-1]};
  const std::optional<Layout> layout = reshape_layout(shape, {access.strides}, batched);
  if (!layout || std::ranges::max(batched) > kMaxLibrarySize) return std::nullopt;
  const int64_t batch_stride = batched[0] > 1 ? layout->strides[0] : 0;
  for (const int inner : {2, 1}) {
    const int outer = 3 - inner;
    const int64_t pitch = batched[outer] > 1 ? layout->strides[outer] : batched[inner];
    const bool is_dense = batched[inner] == 1 || layout->strides[inner] == 1;
    if (is_dense && pitch >= batched[inner] && pitch <= kMaxLibrarySize && batch_stride >= 0) {
      return LibraryMatrix{inner == 1, pitch, batch_stride};
    }
  }
  return std::nullopt;
}

/// Empty if the product is better generated.
std::vector<Work> library_work(const Product& product, const CodeOptions& options, Libraries libraries,
                               Scratch& scratch) {
  const Shape& domain = product.epilogue.domain;
  const int rank = domain.rank();
  if (!is_floating(product.dtype) || static_cast<double>(domain.elements()) * product.depth < kLibraryWork) return {};
  const auto a = library_matrix(product.a, with_size(domain, rank - 1, product.depth));
  const auto b = library_matrix(product.b, with_size(domain, rank - 2, product.depth));
  if (!a || !b) return {};

  const Access* store = product.plain_store();
  const bool is_direct =
      store != nullptr && store->slot >= options.guarded_slots && is_contiguous(domain, store->strides);
  const Location result = is_direct ? location_of(*store) : Location{scratch.product_slot, 0};
  const int64_t area = domain[-2] * domain[-1];
  const LibraryMatrix c{false, domain[-1], area};
  const LibraryProduct task{
      product.operand_dtype, domain.elements() / area, domain[-2], domain[-1], product.depth, *a, *b, c};
  const LibraryCall call{task, {location_of(product.a), location_of(product.b), result}};
  for (const int operand : {0, 1, 2}) {
    if (call.buffers[operand].offset / size_of(product.operand_dtype) + task.span(operand) > libraries.reach) return {};
  }
  if (is_direct && product.guard == Guard::none) return {call};

  if (!is_direct) scratch.product_bytes = std::max(scratch.product_bytes, domain.elements() * size_of(product.dtype));
  if (product.guard != Guard::none) return {call, generate_epilogue(product, result, options)};
  Region epilogue = product.epilogue;
  load_product_from(epilogue, {result.slot, result.offset, contiguous_strides(domain)});
  return {call, generate(epilogue, {}, options)};
}

std::vector<Work> product_work(const Product& product, const CodeOptions& options, Libraries libraries,
                               Scratch& scratch) {
  if (libraries.multiply_halves || !is_half(product.operand_dtype)) {
    if (std::vector<Work> work = library_work(product, options, libraries, scratch); !work.empty()) return work;
  }
  const int64_t parts = parts_for(product, options);
  if (parts == 1) return {generate(product, {}, options)};
  const Location partials = reserve_partials(scratch, parts * product.epilogue.domain.elements(), product.dtype);
  return {generate(product, {parts, {partials}}, options),
          generate(after_partials(product.epilogue, partials, parts, product.dtype), {}, options)};
}

bool suits_library(const SlidingWindow& sliding, const CodeOptions& options) {
  if (!is_convolution(sliding.op) || sliding.written()->slot < options.guarded_slots) return false;
  for (int axis = 0; axis < kMaxWindowRank; ++axis) {
    const WindowAxis& window = sliding.window[axis];
    const int64_t room = sliding.image[kLeadingAxes + axis] + 2 * int64_t{window.before} - window.reach();
    if (window.before < 0 || room < 0 || room / window.stride + 1 != sliding.response[kLeadingAxes + axis])
      return false;
  }
  const auto filter = static_cast<double>(sliding.taps() * sliding.image[2]);
  return filter * static_cast<double>(sliding.response.elements()) >= kLibraryConvolutionWork &&
         filter * static_cast<double>(sliding.response[1] * sliding.response[2]) <= kMaxLibrarySize &&
         std::max(sliding.image.elements(), sliding.response.elements()) <= kMaxLibrarySize;
}

std::vector<Work> window_work(const SlidingWindow& sliding, const CodeOptions& options, Libraries libraries) {
  if (!libraries.convolve || !suits_library(sliding, options)) return {generate(sliding, options)};
  const LibraryCall call{sliding, {location_of(sliding.x), location_of(sliding.w), location_of(sliding.y)}};
  if (sliding.op != Op::conv_weight) return {call};
  return {call, generate_repair(sliding, options)};
}

}  // namespace

int64_t LibraryProduct::span(int operand) const {
  const LibraryMatrix& matrix = *std::array{&a, &b, &c}[operand];
  int64_t lines = operand == 1 ? depth : rows;
  int64_t length = operand == 0 ? depth : columns;
  if (matrix.transposed) std::swap(lines, length);
  return (batch - 1) * matrix.batch_stride + (lines - 1) * matrix.pitch + length;
}

std::vector<Work> work_for(const Kernel& kernel, const CodeOptions& options, Libraries libraries, Scratch& scratch) {
  if (const auto* region = std::get_if<Region>(&kernel)) return region_work(*region, options, scratch);
  if (const auto* product = std::get_if<Product>(&kernel)) return product_work(*product, options, libraries, scratch);
  if (const auto* sliding = std::get_if<SlidingWindow>(&kernel)) return window_work(*sliding, options, libraries);
  if (const auto* loop = std::get_if<PlanLoop>(&kernel))
    return {loop->residence == Residence::block ? generate_blocks(*loop, options) : generate_threads(*loop, options)};
  return {generate(std::get<Scatter>(kernel), options)};
}

}  // namespace weft::detail::gpu
