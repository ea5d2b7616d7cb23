// Ops that make a tensor, put one together from pieces, or take one apart.

#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

/// The made tensor times an input, which brings the dtype and the device.
OpCase made(const char* name, Tensor (*make)(DType)) {
  return {name, [make](In in) { return in[0] * make(in[0].dtype()).to(in[0].device()); }, {{{kBatch, 1, 4}}}};
}

Rows creation() {
  return {
      made("arange_stepped", [](DType dtype) { return arange(7, -4, -3, dtype); }),
      made("arange_fractions", [](DType dtype) { return arange(0.5, 1.6, 0.3, dtype); }),
      made("linspace", [](DType dtype) { return linspace(-1, 0.7, 4, dtype); }),
      made("linspace_open", [](DType dtype) { return linspace(1, 3, 4, {.dtype = dtype, .endpoint = false}); }),
      made("eye", [](DType dtype) { return eye(4, dtype); }),
      made("eye_shifted", [](DType dtype) { return eye(3, 4, {.k = -1, .dtype = dtype}); }),
      unary("empty", [](const Tensor& x) { return x + empty_like(x) + empty({4}, x.dtype()); }),
      unary("full",
            [](const Tensor& x) {
              const DType dtype = x.dtype();
              return x * full({4}, 1.5, dtype) + ones({1, 4}, dtype) * scalar(0.25).to(dtype) - zeros({4}, dtype);
            }),
      unary(
          "tril", [](const Tensor& x) { return tril(x); }, kCube),
      unary("triu", [](const Tensor& x) { return triu(x, 1); }),
      unary(
          "triu_mask", [](const Tensor& x) { return triu(x, -1); }, kMatrixMask),
      unary("one_hot", [](const Tensor& x) { return one_hot(x, 4, DType::i64); }, {{kBatch, 2}, {0, 4, DType::i64}}),
  };
}

OpCase padded(const char* name, const std::vector<PadWidth>& widths, PadOptions options) {
  return {name, [=](In in) { return pad(in[0], widths, options); }, {{{kBatch, 2, 4}}}};
}

Rows repetition() {
  return {
      unary("repeat", [](const Tensor& x) { return repeat(x, 2); }),
      unary(
          "repeat_middle", [](const Tensor& x) { return repeat(x, 3, 1); }, kCube),
      unary("repeat_each", [](const Tensor& x) { return repeat(x, {2, 0, 1, 3}, -1); }),
      unary("tile", [](const Tensor& x) { return tile(x, {2, 2, 3}); }),
      unary("tile_last", [](const Tensor& x) { return tile(x, {2}); }),
      unary("roll", [](const Tensor& x) { return roll(x, 5); }),
      unary(
          "roll_axes", [](const Tensor& x) { return roll(x, {-1, 7}, {1, -1}); }, kCube),
      padded("pad", {{1, 0}, {2, 3}}, {.value = 0.5}),
      padded("pad_reflect", {{1, 1}, {3, 2}}, {.mode = PadMode::reflect}),
      padded("pad_reflect_wide", {{3, 2}, {4, 14}}, {.mode = PadMode::reflect}),
      padded("pad_edge", {{0, 2}, {3, 1}}, {.mode = PadMode::edge}),
      padded("pad_symmetric", {{1, 5}, {9, 2}}, {.mode = PadMode::symmetric}),
      padded("pad_wrap", {{1, 5}, {9, 2}}, {.mode = PadMode::wrap}),
  };
}

Rows splitting() {
  return {
      unary("unstack", [](const Tensor& x) { return concat(unstack(x, -1)); }, {{kBatch, 19}}),
      unary(
          "eachslice", [](const Tensor& x) { return eachslice(x)[1]; }, kCube),
      unary("multigate",
            [](const Tensor& x) {
              const auto [first, unused, last] = multigate<3>(x);
              return first * last;
            },
            {{kBatch, 6}}),
      unary("multigate_middle", [](const Tensor& x) { return stack(multigate(x, 5, 1)); }, {{kBatch, 10, 2}}),
  };
}

Rows updates() {
  using Update = Tensor (*)(const Tensor&, const Tensor&, const Operand&, std::int64_t);
  const auto update = [](const char* name, Update op, std::int64_t axis, std::vector<OpInput> inputs) {
    return OpCase{name, [=](In in) { return op(in[0], in[1], in[2], axis); }, std::move(inputs)};
  };
  // There are more indices than positions, so some repeat.
  const std::vector<OpInput> slices{{{kBatch, 4, 2}}, {{2, 3}, indices_into(4)}, {{kBatch, 2, 3, 2}}};
  const std::vector<OpInput> elements{kMatrix, {{kBatch, 5}, indices_into(4)}, {{5}}};
  return {
      update("put", put, 1, slices),
      update("put_along_axis", put_along_axis, -1, elements),
      update("scatter_add", scatter_add, 1, slices),
      update("scatter_add_along_axis", scatter_add_along_axis, -1, elements),
      {"put_number", [](In in) { return put(in[0], in[1], 0.5, -1); }, {kMatrix, {{2}, indices_into(4)}}},
      {"scatter_add_number",
       [](In in) { return scatter_add_along_axis(in[0], in[1], 1); },
       {kIntegerMatrix, elements[1]}},
  };
}

}  // namespace

Rows assembly_rows() { return joined({creation(), repetition(), splitting(), updates()}); }

}  // namespace weft::test::rows
