// A product is summed a tile at a time, in a small array that a vectorising compiler keeps in registers. A last tile
// that would be partial is moved back to overlap the one before it, so that one loop serves for all.

#include "export/kernel.hpp"

namespace weft::detail::c99 {

namespace {

/// Of a tile: eight vectors of 256 bits for one row, and twelve for several.
constexpr std::int64_t kBytesOfOneRow = 256, kBytesOfRows = 384, kBytesOfEachRow = 64;
constexpr std::int64_t kBytesOfLanes = 64;

/// A divisor of `size` if one is large enough. It is a multiple of `unit`, unless it is the whole size.
std::int64_t tile_size(std::int64_t size, std::int64_t most, std::int64_t unit) {
  if (size <= most) return size;
  for (std::int64_t tile = most; 2 * tile > most; tile -= unit) {
    if (size % tile == 0) return tile;
  }
  return round_up(ceil_div(size, ceil_div(size, most)), unit);
}

}  // namespace

/// Its rows lie along `axes[1]`. `sizes` are on the same axes.
struct KernelWriter::Tile {
  std::array<int, 2> axes;
  std::array<std::int64_t, 2> sizes;
};

std::string KernelWriter::factor(const Product& product, int operand, Point point, const std::string& depth) {
  point[product.epilogue.domain.rank() - 1 - operand] = depth;
  return element(operand == 0 ? product.a : product.b, product.dtype, point);
}

void KernelWriter::write_sums(const Product& product, const Tile& tile, Point point, bool is_careful) {
  const int along = tile.axes[1] > tile.axes[0] ? 1 : 0;
  const auto open = [&](int side, const char* name) {
    line("for (i32 {0} = 0; {0} < {1}; ++{0}) {{", name, tile.sizes[side]);
    std::string& position = point[tile.axes[side]];
    position = position.empty() ? name : fmt::format("({} + {})", position, name);
  };
  if (is_careful) line("memset(sums, 0, sizeof sums);");
  line("for (i32 k = 0; k < {}; ++k) {{", product.depth);
  open(0, "row");
  line("const {} scale = {};", type_name(product.dtype), factor(product, 1 - along, point, "k"));
  if (is_careful && guards(product.guard, 1 - along)) line("if (scale == 0) continue;");
  open(1, "column");
  const std::string term = factor(product, along, point, "k");
  if (is_careful && guards(product.guard, along)) line("if ({} == 0) continue;", term);
  line("sums[row][column] = {};", multiply_add(product.dtype, "scale", term, "sums[row][column]"));
  close(3);
}

/// For operands that are both contiguous along the depth.
void KernelWriter::write_dot_products(const Product& product, Point point) {
  const Shape& domain = product.epilogue.domain;
  const DType dtype = product.dtype;
  const std::int64_t lanes = kBytesOfLanes / size_of(dtype), whole = product.depth / lanes * lanes;
  const auto added_to = [&](const std::string& total, const std::string& depth) {
    const std::string a = factor(product, 0, point, depth);
    return fmt::format("{} = {};", total, multiply_add(dtype, a, factor(product, 1, point, depth), total));
  };
  const std::size_t opened = open_loops(point, domain, all_axes(domain.rank()));
  line("{} lanes[{}] = {{0}}, total = 0;\nfor (i32 k = 0; k < {}; k += {}) {{", type_name(dtype), lanes, whole, lanes);
  line("for (i32 lane = 0; lane < {}; ++lane) {}\n}}", lanes, added_to("lanes[lane]", "(k + lane)"));
  line("for (i32 lane = 0; lane < {0}; ++lane) total += lanes[lane] + lanes[lane + {0}];", lanes / 2);
  if (whole < product.depth) line("for (i32 k = {}; k < {}; ++k) {}", whole, product.depth, added_to("total", "k"));
  if (product.guard != Guard::none) {
    line("if (total != total) {{\ntotal = 0;\nfor (i32 k = 0; k < {}; ++k) {{", product.depth);
    for (const int operand : {0, 1}) {
      if (guards(product.guard, operand)) line("if ({} == 0) continue;", factor(product, operand, point, "k"));
    }
    line("{}\n}}\n}}", added_to("total", "k"));
  }
  write_point(product.epilogue, point, "total");
  close(opened);
}

void KernelWriter::write(const Product& product) {
  const Shape& domain = product.epilogue.domain;
  const int last = domain.rank() - 1;
  const std::int64_t bytes = size_of(product.dtype), vector = 32 / bytes;
  const std::int64_t along_b = product.b.strides[-1] == 1 ? domain[-1] : 1,
                     along_a = product.a.strides[-2] == 1 ? domain[-2] : 1;
  Point point(kMaxRank);
  if (is_floating(product.dtype) && std::max(along_a, along_b) < vector / 2 && product.a.strides[-1] == 1 &&
      product.b.strides[-2] == 1 && product.depth * bytes >= kBytesOfLanes) {
    return write_dot_products(product, point);
  }
  Tile tile{{last - 1, last}, {}};
  if (along_b < vector && along_a > along_b) std::swap(tile.axes[0], tile.axes[1]);
  const std::int64_t rows = domain[tile.axes[0]], row_bytes = rows == 1 ? kBytesOfOneRow : kBytesOfEachRow;
  tile.sizes[1] = tile_size(domain[tile.axes[1]], row_bytes / bytes, vector);
  tile.sizes[0] = tile_size(rows, std::max<std::int64_t>(kBytesOfRows / row_bytes, 1), 1);

  std::size_t opened = open_loops(point, domain, all_axes(last - 1));
  std::array<std::string, 2> first{"0", "0"};
  for (const int side : {1, 0}) {
    const std::int64_t size = domain[tile.axes[side]], step = tile.sizes[side];
    if (size == step) continue;
    ++opened;
    line("for (i32 next{0} = 0; next{0} < {1}; next{0} += {2}) {{", side, size, step);
    point[tile.axes[side]] = fmt::format("{}{}", size % step == 0 ? "next" : "start", side);
    if (size % step == 0) continue;
    line("const i32 start{0} = next{0} < {1} ? next{0} : {1};", side, size - step);
    first[side] = fmt::format("next{0} - start{0}", side);
  }
  line("{} sums[{}][{}] = {{{{0}}}};", type_name(product.dtype), tile.sizes[0], tile.sizes[1]);
  write_sums(product, tile, point, false);
  const auto open_tile = [&](const std::array<std::string, 2>& from) {
    line("for (i32 row = {}; row < {}; ++row) {{\nfor (i32 column = {}; column < {}; ++column) {{", from[0],
         tile.sizes[0], from[1], tile.sizes[1]);
  };
  if (product.guard != Guard::none) {
    line("i32 has_nan = 0;");
    open_tile({"0", "0"});
    line("has_nan |= sums[row][column] != sums[row][column];\n}}\n}}\nif (has_nan) {{");
    write_sums(product, tile, point, true);
    close();
  }
  open_tile(first);
  for (const int side : {0, 1}) {
    std::string& position = point[tile.axes[side]];
    const char* const own = side == 0 ? "row" : "column";
    position = position.empty() ? own : fmt::format("({} + {})", position, own);
  }
  write_point(product.epilogue, point, "sums[row][column]");
  close(opened + 2);
}

}  // namespace weft::detail::c99
