#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// `program` without the primitives that only look after rounding or NaN: each is replaced by the formula that it
/// stands for. This is what a user's algebra sees.
Program in_plain_ops(const Program& program);

}  // namespace weft::detail
