#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// A layer on [batch, time, features] is a product on [rows, features] between two reshapes, and nothing fuses across
/// a reshape. This moves the work that follows one to the matrix before it.
std::optional<Program> work_on_rows(const Program& program, const Target& target);

}  // namespace weft::detail
