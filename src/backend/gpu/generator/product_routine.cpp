// A matrix product with its epilogue, for the sizes at which a library's would be mostly latency.
//
// A block makes one tile of the result. It stages both operands through shared memory, and fetches the next stage
// while it multiplies this one. A small tile leaves threads over: they form slices that each take part of the depth.

#include <algorithm>
#include <bit>

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

namespace {

using std::int64_t;

int64_t power_above(int64_t value) { return static_cast<int64_t>(std::bit_ceil<std::uint64_t>(value)); }
int64_t power_below(int64_t value) { return static_cast<int64_t>(std::bit_floor<std::uint64_t>(value)); }

/// The rows of a, or the columns of b.
struct Side {
  int64_t size;
  int64_t tile;
  int64_t per_thread = 1;

  int64_t tiles() const { return ceil_div(size, tile); }
  int64_t threads() const { return tile / per_thread; }
  /// An odd number of 16-byte words, so that a transposing store meets no bank twice.
  int64_t pitch() const { return tile <= 4 ? tile : tile + 4; }
};

/// Every size but those of the problem is a power of two.
struct Tiling {
  Tiling(const Product& product, const CodeOptions& options) {
    const Shape& domain = product.epilogue.domain;
    batch = extent(domain, all_axes(domain.rank() - 2));
    rows = {domain[-2], std::min<int64_t>(power_above(domain[-2]), 64)};
    columns = {domain[-1], std::min<int64_t>(power_above(domain[-1]), 64)};
    const int64_t least_area = product.depth <= 128 ? kThreads : 64;
    while (4 * blocks() < 3 * options.units && rows.tile * columns.tile > least_area) {
      (rows.tile >= columns.tile ? rows : columns).tile /= 2;
    }

    const int64_t most_slices = std::clamp<int64_t>(power_below(product.depth / 4), 1, 16);
    for (Side* side : {&columns, &rows, &columns, &rows}) {
      if (2 * slices() <= most_slices && side->threads() > 1) side->per_thread *= 2;
    }
    const int64_t room =
        power_below((16 << 10) / std::max<int64_t>(size_of(product.dtype), 4) / (rows.tile + columns.tile));
    stage = std::max<int64_t>({std::min(room, power_above(product.depth)), slices(), 8});
  }

  int64_t blocks() const { return batch * rows.tiles() * columns.tiles(); }
  int64_t slices() const { return kThreads / (rows.threads() * columns.threads()); }

  int64_t batch;
  Side rows{};
  Side columns{};
  int64_t stage;  // the depth that is in shared memory at once
};

class ProductWriter {
 public:
  ProductWriter(const Product& product, const Split& split, const CodeOptions& options)
      : product_(product),
        domain_(product.epilogue.domain),
        split_(split),
        tiling_(product, options),
        out_(options),
        type_(type_name(product.dtype)),
        operands_{{{'a', product.a, tiling_.rows, product.a.strides[-2], product.a.strides[-1]},
                   {'b', product.b, tiling_.columns, product.b.strides[-1], product.b.strides[-2]}}} {}

  Routine run() && {
    find_tile();
    out_.line("{} sums[{}][{}] = {{{{0}}}};", type_, tiling_.rows.per_thread, tiling_.columns.per_thread);
    out_.line("index k = begin;");
    for (const Operand& operand : operands_) fetch(operand);
    out_.line("while (k < end) {{");
    for (const Operand& operand : operands_) {
      for_each_own_element(operand);
      out_.line("{0}_stage[depth * {1} + across] = {0}_next[i];\n}}", operand.name, operand.side.pitch());
    }
    out_.line("BARRIER;\nk += {};\nif (k < end) {{", tiling_.stage);
    for (const Operand& operand : operands_) fetch(operand);
    out_.line("}}");
    multiply();
    out_.line("BARRIER;\n}}");
    finish_tile();

    const int64_t staged = tiling_.stage * (tiling_.rows.pitch() + tiling_.columns.pitch());
    return std::move(out_).finish(tiling_.blocks() * split_.parts,
                                  std::max(staged, tiling_.slices() * area()) * size_of(product_.dtype));
  }

 private:
  struct Operand {
    char name;
    const Access& access;
    const Side& side;
    int64_t across_stride;
    int64_t depth_stride;

    int64_t per_thread(int64_t stage) const { return ceil_div(side.tile * stage, kThreads); }
  };

  int64_t area() const { return tiling_.rows.tile * tiling_.columns.tile; }

  void find_tile() {
    const int batch_rank = domain_.rank() - 2;
    const std::string row_tiles = out_.number(tiling_.rows.tiles());
    const std::string column_tiles = out_.number(tiling_.columns.tiles());
    out_.line("const index b_first = block % {0} * {2}, a_first = block / {0} % {1} * {3}, matrix = block / {0} / {1};",
              column_tiles, row_tiles, tiling_.columns.tile, tiling_.rows.tile);
    out_.line("const index part = matrix / {0}, member = matrix % {0};", out_.number(tiling_.batch));
    out_.unravel("member", domain_, all_axes(batch_rank));
    if (split_.parts == 1) {
      out_.line("const index begin = 0, end = {};", out_.number(product_.depth));
    } else {
      const std::string share = out_.number(round_up(ceil_div(product_.depth, split_.parts), tiling_.stage));
      out_.line("const index begin = part * {0}, end = min(begin + {0}, {1});", share, out_.number(product_.depth));
    }
    for (const Operand& operand : operands_) {
      const std::string first =
          out_.element(splice(domain_, batch_rank, 2, {}), operand.access, product_.operand_dtype);
      out_.line("GLOBAL const {0}* {1} = &{2};\n{3} {1}_next[{4}];", type_name(product_.operand_dtype), operand.name,
                first, type_, operand.per_thread(tiling_.stage));
      out_.reach(operand.side.size * std::abs(operand.across_stride) + product_.depth * std::abs(operand.depth_stride));
    }
    out_.line("SHARED {0}* a_stage = (SHARED {0}*)shared;\nSHARED {0}* b_stage = a_stage + {1};", type_,
              tiling_.stage * tiling_.rows.pitch());
    const int64_t across = tiling_.columns.threads();
    out_.line("const u32 b_own = thread % {0} * {1}, a_own = thread / {0} % {2} * {3}, slice = thread / {4};", across,
              tiling_.columns.per_thread, tiling_.rows.threads(), tiling_.rows.per_thread, kThreads / tiling_.slices());
  }

  /// Opens a loop over this thread's elements of a stage. Threads go along whichever axis is closer in memory.
  void for_each_own_element(const Operand& operand) {
    const int64_t tile = operand.side.tile;
    out_.line("UNROLL({0})\nfor (u32 i = 0; i < {0}; ++i) {{\nconst u32 e = i * {1} + thread;",
              operand.per_thread(tiling_.stage), kThreads);
    if (tile * tiling_.stage < kThreads) out_.line("if (e >= {}) continue;", tile * tiling_.stage);
    if (std::abs(operand.depth_stride) < std::abs(operand.across_stride)) {
      out_.line("const u32 depth = e % 8 + e / {} * 8, across = e / 8 % {};", 8 * tile, tile);
    } else {
      out_.line("const u32 depth = e / {0}, across = e % {0};", tile);
    }
  }

  void fetch(const Operand& operand) {
    for_each_own_element(operand);
    out_.line("const index x = {}_first + across, y = k + depth;", operand.name);
    const std::string size = out_.number(operand.side.size);
    const std::string across_stride = out_.number(operand.across_stride);
    std::string element =
        fmt::format("{}[x * {} + y * {}]", operand.name, across_stride, out_.number(operand.depth_stride));
    if (is_half(product_.operand_dtype))
      element = expression(Op::cast, product_.operand_dtype, product_.dtype, {&element, 1});
    out_.line("{}_next[i] = x < {} && y < end ? {} : 0;\n}}", operand.name, size, element);
  }

  void for_each_sum() {
    out_.line("UNROLL(4)\nfor (int i = 0; i < {}; ++i)\nUNROLL(4)\nfor (int j = 0; j < {}; ++j)",
              tiling_.rows.per_thread, tiling_.columns.per_thread);
  }

  void multiply() {
    out_.line("UNROLL(8)\nfor (u32 turn = 0; turn < {}; ++turn) {{", tiling_.stage / tiling_.slices());
    for (const Operand& operand : operands_) {
      out_.line("SHARED const {0}* {1}_row = {1}_stage + (turn * {2} + slice) * {3} + {1}_own;", type_, operand.name,
                tiling_.slices(), operand.side.pitch());
    }
    for_each_sum();
    out_.line("sums[i][j] = {};\n}}", multiply_add(product_.dtype, "a_row[i]", "b_row[j]", "sums[i][j]"));
  }

  /// The sums pass through shared memory, which adds up the slices and lets the epilogue run along rows.
  void finish_tile() {
    const int64_t width = tiling_.columns.tile;
    for_each_sum();
    out_.line("a_stage[slice * {} + (a_own + i) * {} + b_own + j] = sums[i][j];\nBARRIER;", area(), width);
    out_.line("UNROLL(2)\nfor (u32 e = thread; e < {}; e += {}) {{", area(), kThreads);
    const int last = domain_.rank() - 1;
    out_.line("const index p{1} = a_first + e / {0}, p{2} = b_first + e % {0};", width, last - 1, last);
    const std::string rows = out_.number(domain_[-2]);
    out_.line("if (p{} >= {} || p{} >= {}) continue;", last - 1, rows, last, out_.number(domain_[-1]));
    out_.line("{} total = a_stage[e];\nfor (int i = 1; i < {}; ++i) total = {};", type_, tiling_.slices(),
              combination(Op::sum, product_.dtype, "total", fmt::format("a_stage[i * {} + e]", area())));
    out_.repair(product_, "begin", "end");
    if (split_.parts > 1) {
      const Access partials{split_.partials[0].slot, split_.partials[0].offset, contiguous_strides(domain_)};
      const std::string first = out_.element(domain_, partials, product_.dtype);
      out_.line("(&{})[part * {}] = total;\n}}", first, out_.number(domain_.elements()));
      return;
    }
    out_.epilogue(product_, "total");
    out_.line("}}");
  }

  const Product& product_;
  const Shape& domain_;
  const Split& split_;
  Tiling tiling_;
  Writer out_;
  std::string_view type_;
  std::array<Operand, 2> operands_;
};

}  // namespace

int64_t parts_for(const Product& product, const CodeOptions& options) {
  const Tiling tiling(product, options);
  const int64_t stages = ceil_div(product.depth, tiling.stage);
  if (stages <= 2 || 2 * tiling.blocks() > options.units || product.epilogue.domain.rank() == kMaxRank) return 1;
  return std::min(stages, 2 * options.units / tiling.blocks());
}

Routine generate_epilogue(const Product& product, Location result, const CodeOptions& options) {
  const Shape& domain = product.epilogue.domain;
  Writer out(options);
  out.line("const index point = block * {} + thread;\nif (point < {}) {{", kThreads, out.number(domain.elements()));
  out.unravel("point", domain, all_axes(domain.rank()));
  out.line("{} total = {}[point];", type_name(product.dtype), out.buffer(result, product.dtype));
  out.repair(product, "0", out.number(product.depth));
  out.epilogue(product, "total");
  out.line("}}");
  return std::move(out).finish(ceil_div(domain.elements(), kThreads), 0);
}

Routine generate(const Product& product, const Split& split, const CodeOptions& options) {
  return ProductWriter(product, split, options).run();
}

}  // namespace weft::detail::gpu
