#include "optim/rows.hpp"

#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/cumulative.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/sort.hpp"

namespace weft::detail {

namespace {

/// A position for each row, spread over the rows of `like`.
Tensor for_each_element(const Tensor& positions, const Shape& like) {
  const Shape shape = with_size(like, 0, positions.size());
  return broadcast_to(reshape(positions, reduced_shape(shape, ~axis_bit(0))), shape);
}

Tensor rows_in(const Tensor& x, const Tensor& positions) {
  return apply(Op::gather, {x, for_each_element(positions, x.shape())}, OneAxis{0});
}

/// Adds the row numbers and the rows of each scatter that `gradient` is the sum of. False if it is anything else.
bool find_scatters(const Tensor& gradient, Leaves& indices, Leaves& updates) {
  constexpr std::size_t kMostScatters = 64;
  for (Leaves pending{gradient}; !pending.empty();) {
    const Tensor x = pending.back();
    pending.pop_back();
    const Node& node = node_of(x);
    if (node.has_data() || x.shape() != gradient.shape() || pending.size() + indices.size() > kMostScatters)
      return false;
    const Leaves& operands = node.inputs;
    if (node.op == Op::add || node.op == Op::reshape || node.op == Op::identity || node.op == Op::stop_gradient) {
      pending = join(pending, operands);
    } else if (node.op == Op::scatter_add && operands.size() == 2 && node.attributes.axis() == 0) {
      Tensor numbers = operands[1];
      while (node_of(numbers).op == Op::broadcast && !node_of(numbers).inputs.empty())
        numbers = Tensor(node_of(numbers).inputs[0]);
      const Shape column = reduced_shape(operands[0].shape(), ~axis_bit(0));
      if (numbers.shape() != column && !(numbers.size() == 1 && column[0] == 1)) return false;
      if (operands[0].shape() != with_size(x.shape(), 0, column[0])) return false;
      indices.push_back(flattened(numbers));
      updates.push_back(operands[0]);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<TouchedRows> TouchedRows::of(const Tensor& gradient) {
  Leaves indices, updates;
  // A GPU would sort the rows on the host.
  if (gradient.rank() < 2 || !gradient.device().is_cpu() || !find_scatters(gradient, indices, updates))
    return std::nullopt;
  const Tensor all = concat(indices);
  if (all.size() == 0 || 4 * all.size() > gradient.size(0)) return std::nullopt;
  return TouchedRows(all, concat(updates));
}

TouchedRows::TouchedRows(const Tensor& indices, const Tensor& updates) {
  const std::int64_t count = indices.size();
  const Tensor order = argsort(indices);
  rows_ = rows_in(indices, order);
  const Tensor is_new = slice(rows_, 0, 1, count) != slice(rows_, 0, 0, count - 1);
  places_ = cumulative_sum(concat({zeros({1}, DType::i64), is_new.to(DType::i64)}), 0);
  totals_ = apply(Op::scatter_add, updates.shape(), updates.dtype(),
                  Leaves{rows_in(updates, order), for_each_element(places_, updates.shape())}, OneAxis{0});
}

// This is a kernel of its own, whose short loop lets the processor wait for many rows at once.
Tensor TouchedRows::taken_from(const Tensor& table) const {
  const Tensor rows = rows_in(table, rows_);
  return apply(Op::put, {rows, for_each_element(places_, rows.shape()), zeros_like(rows)}, OneAxis{0});
}

Tensor TouchedRows::put_into(const Tensor& table, const Tensor& rows) const {
  return apply(Op::put, {rows_in(rows, places_), for_each_element(rows_, table.shape()), table}, OneAxis{0});
}

}  // namespace weft::detail
