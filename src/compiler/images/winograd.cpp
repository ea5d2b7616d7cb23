// Winograd's F(2 x 2, 3 x 3), as in Lavin and Gray's "Fast Algorithms for Convolutional Neural Networks", 2016. A tile
// of 2 by 2 results takes 16 products in place of 36. Each result still depends only on the pixels of its own window,
// and its rounding is about that of the direct sum.
//
// The differences of pixels would turn an infinity into a NaN. So an image or a filter that is not finite is convolved
// directly, in a branch.

#include "compiler/images/winograd.hpp"

namespace weft::detail::images {

namespace {

using Four = std::array<Term, 4>;

/// Applies `transform` along both axes of a square of `size` by `size` values. It gives 4 by 4, stacked.
ValueId transformed(Program& program, int size, const auto& element, Four (*transform)(const std::vector<Term>&)) {
  std::vector<Four> rows;
  for (int row = 0; row < size; ++row) {
    std::vector<Term> line;
    for (int column = 0; column < size; ++column) line.push_back(element(row, column));
    rows.push_back(transform(line));
  }
  std::vector<ValueId> all(16);
  for (int column = 0; column < 4; ++column) {
    std::vector<Term> line;
    for (const Four& row : rows) line.push_back(row[column]);
    for (int row = 0; const Term& value : transform(line)) all[4 * row++ + column] = value.id();
  }
  return add_stack(program, all);
}

Four of_pixels(const std::vector<Term>& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Four of_weights(const std::vector<Term>& g) {
  return {g[0], (g[0] + g[2] + g[1]) * 0.5, (g[0] + g[2] - g[1]) * 0.5, g[2]};
}

/// From the products [batch, rows, 4, columns, 4, outputs] to results, with 2 in place of each 4. On either axis those
/// are m[0] + m[1] + m[2] and m[1] - m[2] - m[3].
Term results_of(Program& program, ValueId products) {
  const auto along = [&](int axis, const auto& element) {
    const Shape shape = with_size({1, 1, 1, 1, 1, 1}, axis, 2);
    const Term sign = 1 - 2 * Term(program, program.add({Op::iota, {shape, program[products].spec.dtype}}));
    return element(0) + sign * (element(1) + element(2));
  };
  return along(2, [&](int row) {
    return along(4, [&](int column) {
      return Term(program, add_slice(program, add_slice(program, products, 2, row, 2), 4, column, 2));
    });
  });
}

/// A loop of one step or none. Without a step, its result is left unwritten.
ValueId add_direct_branch(Program& program, Term is_taken, ValueId image, ValueId filter, Instruction direct) {
  Program body;
  const ValueId own_image = body.add_input(program[image].spec), own_filter = body.add_input(program[filter].spec);
  const ValueId planes = add_move(body, own_image, 3, 1);
  direct.operands = {add_reshape(body, planes, splice(body[planes].spec.shape, 1, 0, {1})),
                     add_reshape(body, own_filter, splice(body[own_filter].spec.shape, 0, 0, {1}))};
  const Shape shape = splice(direct.spec.shape, 1, 1, {});
  body.outputs = {add_move(body, add_reshape(body, body.add(direct), shape), 1, 3)};
  LoopDefinition branch;
  branch.name = "cond";
  branch.length = 1;
  branch.limit = Limit::count;
  const ValueId count = add_reshape(program, cast(is_taken, DType::i64).id(), {});
  return add_results(program, add_loop_op(program, branch.with_body(std::move(body), 0, 0), {image, filter, count}))[0];
}

}  // namespace

ValueId add_winograd(Program& program, ValueId image, ValueId filter, const Window2d& window,
                     const Instruction& direct) {
  const Shape shape = program[image].spec.shape;
  const DType dtype = program[image].spec.dtype;
  const std::int64_t batch = shape[0], inputs = shape[3], outputs = program[filter].spec.shape[0];
  const std::int64_t rows = ceil_div(window.height, 2), columns = ceil_div(window.width, 2);

  const Taps tiles(program, image, {{4, 2, 1, window.down.before}, {4, 2, 1, window.across.before}, rows, columns}, 0);
  const ValueId pixels = transformed(program, 4, tiles, of_pixels);
  const ValueId by_tap = add_reshape(program, add_transpose(program, filter, {2, 3, 1, 0}), {9, inputs, outputs});
  const auto weight = [&](int row, int column) {
    return Term(program, add_slice(program, by_tap, 0, 3 * row + column, 1));
  };
  const ValueId weights = transformed(program, 3, weight, of_weights);
  const ValueId products = add_product(program, add_reshape(program, pixels, {16, batch * rows * columns, inputs}),
                                       add_reshape(program, weights, {16, inputs, outputs}));
  ValueId y =
      results_of(program, add_transpose(program, add_reshape(program, products, {4, 4, batch, rows, columns, outputs}),
                                        {2, 3, 0, 4, 1, 5}))
          .id();
  if (window.height % 2 != 0 || window.width % 2 != 0) {
    y = add_reshape(program, y, {batch, 2 * rows, 2 * columns, outputs});
    y = add_slice(program, add_slice(program, y, 1, 0, window.height), 2, 0, window.width);
  }

  const auto total_size = [&](ValueId x) {
    const ValueId sizes = abs(Term(program, x)).id();
    return Term(program, program.add({Op::sum, {{1, 1, 1, 1}, dtype}, {sizes}, ReducedAxes{all_axes(4)}}));
  };
  const Term is_unsafe = !(total_size(image) + total_size(filter) < finfo(dtype).max);
  const Spec spec = program[y].spec;
  const ValueId careful =
      add_reshape(program, add_direct_branch(program, is_unsafe, image, filter, direct), spec.shape);
  return program.add({Op::where, spec, {is_unsafe.id(), careful, y}, Unlikely()});
}

}  // namespace weft::detail::images
