#pragma once

#include <string>

#include "support/samples.hpp"

namespace weft::test {

/// A use of factorisations, FFTs or sorting, with real inputs and outputs. It is too large for any unrolled formula.
struct RoutineCase {
  std::string name;
  ManyToMany function;
  Tensors inputs;
};

const std::vector<RoutineCase>& routine_table();

}  // namespace weft::test
