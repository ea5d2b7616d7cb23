#pragma once

#include <iosfwd>
#include <string>

#include "support/samples.hpp"

namespace weft::test {

/// In an input's shape, an axis that may have any length, zero included.
inline constexpr std::int64_t kBatch = -1;

struct OpInput {
  Shape shape{};
  Domain domain{};
};

/// One use of a public op. The function works on whichever device its inputs are on.
struct OpCase {
  std::string name;
  ManyToOne function;
  std::vector<OpInput> inputs;
  /// Whether tests/fixtures/reference.py has a row of this name.
  bool in_pytorch = true;
  /// False where the gradient is by design not the slope of the values.
  bool true_derivative = true;

  /// CPU inputs, with `dtype` for the floating ones.
  Tensors make_inputs(DType dtype, std::int64_t batch = 3, std::uint64_t seed = 0) const;
  /// The result, then, if it is floating, the gradient of its `weighted_sum` in each input.
  Tensors value_and_gradients(const Tensors& arguments) const;
};

/// Prints the name, so that `testing::PrintToStringParamName` names tests after rows.
std::ostream& operator<<(std::ostream& out, const OpCase& row);

/// Every public op, activation and loss. A new op needs a row: see op_rows.hpp.
const std::vector<OpCase>& op_table();

}  // namespace weft::test
