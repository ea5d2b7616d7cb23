#pragma once

// The gradient of an embedding's table is 0 but for the rows that a batch has looked up. In a trace it is a scatter of
// those rows into zeros. A rule that leaves the other rows alone then runs on these only, and they are put back in
// place, so that a step's cost does not depend on the size of the table.

#include "transform/leaves.hpp"

namespace weft::detail {

class TouchedRows {
 public:
  /// Empty unless the gradient is traced, and is such a scatter of far fewer rows than it has. It looks through
  /// `stop_gradient` and transforms' variables, so nothing may differentiate the result.
  static std::optional<TouchedRows> of(const Tensor& gradient);

  /// The total for each distinct row, and then zeros in the place of the repeats.
  const Tensor& gradient() const { return totals_; }
  /// The same rows of a tensor that is like the table.
  Tensor taken_from(const Tensor& table) const;
  Tensor put_into(const Tensor& table, const Tensor& rows) const;

 private:
  TouchedRows(const Tensor& indices, const Tensor& updates);

  Tensor totals_;
  /// The rows that were looked up, sorted, and the place of each among the distinct ones.
  Tensor rows_, places_;
};

}  // namespace weft::detail
