// Ops that pick, update or group elements by their positions or their values.

#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

const OpInput kBlock{{kBatch, 4, 5, 3}};
const OpInput kGrid{{5, 6}};
// There are more indices than positions, so some repeat.
const OpInput kOfFour{{7}, indices_into(4)};
const OpInput kOfThree{{2, 1}, indices_into(3)};
const OpInput kStart{{}, {0, 3, DType::i64}};

Rows reading() {
  return {
      {"index_slices", [](In in) { return in[0](Slice{}, -1, NewAxis, Slice{1, -1}, Slice{{}, {}, 2}); }, {kBlock}},
      {"index_ellipsis", [](In in) { return in[0](Ellipsis, Slice{{}, {}, -2}, 1); }, {kBlock}},
      {"index_tensor", [](In in) { return in[0](Slice{}, in[1], Slice{1}); }, {kBlock, kOfFour}},
      {"index_neighbours", [](In in) { return in[0](Slice{}, in[1], in[2]); }, {kBlock, kOfFour, kOfThree}},
      {"index_apart", [](In in) { return in[0](Slice{}, in[1], Slice{0, 2}, in[2]); }, {kBlock, kOfFour, kOfThree}},
      {"dynamic_slice", [](In in) { return dynamic_slice(in[0], 2, in[1], 3); }, {kBlock, kStart}},
  };
}

Rows updating() {
  using Update = Tensor (Selected::*)(const Operand&) const;
  const auto repeated = [](const char* name, Update update) {
    return OpCase{
        name, [update](In in) { return (in[0].at(in[1], Slice{1, 3}).*update)(in[2]); }, {kGrid, kOfFour, {{7, 2}}}};
  };
  return {
      {"at_set_box", [](In in) { return in[0].at(Slice{1, -1}, Slice{{}, {}, 2}).set(in[1]); }, {kGrid, {{3}}}},
      {"at_set_element", [](In in) { return in[0].at(-2, 1).set(0.5); }, {kGrid}},
      {"at_set_row", [](In in) { return in[0].at(in[1]).set(in[2]); }, {kGrid, kStart, {{6}}}},
      {"at_set_mask", [](In in) { return in[0].at(in[1]).set(in[2]); }, {kMatrix, kMatrixMask, kScalar}},
      {"at_multiply_box", [](In in) { return in[0].at(Slice{2}).multiply(in[1]); }, {kGrid, {{6}}}},
      repeated("at_add", &Selected::add),
      repeated("at_multiply", &Selected::multiply),
      repeated("at_min", &Selected::min),
      repeated("at_max", &Selected::max),
      {"dynamic_update_slice",
       [](In in) { return dynamic_update_slice(in[0], 0, in[1], in[2]); },
       {kGrid, kStart, {{2, 6}}}},
  };
}

Rows grouping() {
  // The rows after the drawn ones put something in every segment.
  const auto segment = [](const char* name, decltype(&segment_sum) op) {
    const auto f = [op](In in) { return op(in[0], concat({in[1], arange(3)}), 3); };
    return OpCase{name, f, {{{8, 2}}, {{5}, {0, 3, DType::i64}}}};
  };
  const OpInput few{{3, 4}, {-2, 3, DType::i32}};
  return {
      segment("segment_sum", segment_sum),
      segment("segment_prod", segment_prod),
      segment("segment_mean", segment_mean),
      segment("segment_max", segment_max),
      segment("segment_min", segment_min),
      {"nonzero", [](In in) { return stack(nonzero(in[0], 13)); }, {few}},
      {"unique_values", [](In in) { return unique_values(in[0], 6); }, {few}},
      {"unique_counts", [](In in) { return unique_counts(in[0], 6).second; }, {few}},
      {"unique_inverse", [](In in) { return unique_inverse(in[0], 6).second; }, {few}},
      {"unique_all", [](In in) { return unique_all(in[0], 6).indices; }, {few}},
      {"top_k", [](In in) { return top_k(in[0], 2).values; }, {kMatrix}},
      {"top_k_smallest", [](In in) { return top_k(in[0], 3, 0, {.largest = false}).indices; }, {kGrid}},
  };
}

Rows building() {
  return {
      {"matrix", [](In in) { return matrix({{in[0][0], -in[0][1], 0}, {in[0][1], 1.5, in[1]}}); }, {kRow, kScalar}},
      {"diag", [](In in) { return diag(in[0], -1); }, {kRow}},
      {"diag_of_matrix", [](In in) { return diag(in[0], 2); }, {kGrid}},
      of_two("kron", kron, {{2, 3}}, {{2, 1, 4}}),
      {"interp", [](In in) { return interp(in[0], cumulative_sum(in[1]) - 3, in[2]); }, {kMatrix, kPositiveRow, kRow}},
  };
}

}  // namespace

Rows subscript_rows() { return joined({reading(), updating(), grouping(), building()}); }

}  // namespace weft::test::rows
