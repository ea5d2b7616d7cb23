#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Rewrites `f(reshape(matmul))` as `reshape(f(matmul))`, so that `f` can become the product's epilogue. The pattern
/// arises because a layer on [batch, time, features] multiplies [batch * time, features] and reshapes the result, and
/// nothing fuses across a reshape.
std::optional<Program> work_on_rows(const Program& program, const Target& target);

}  // namespace weft::detail
