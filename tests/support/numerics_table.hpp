#pragma once

#include <iosfwd>
#include <string>

#include "support/checks.hpp"

namespace weft::test {

/// An input on which a simple formula goes wrong, and the right result, from a closed form.
struct NumericsCase {
  std::string name;
  /// It works on whichever device its input is on.
  Function function;
  Tensor input;
  std::vector<double> expected;
  /// Relative, so an expected 0 must be exact.
  double tolerance = 1e-5;

  /// Under `jit`, and with `eagerly_too` without it.
  testing::AssertionResult holds_on(Device device, bool eagerly_too = true) const;
};

std::ostream& operator<<(std::ostream& out, const NumericsCase& row);

const std::vector<NumericsCase>& numerics_table();

}  // namespace weft::test
