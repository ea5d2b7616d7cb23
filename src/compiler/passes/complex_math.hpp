#pragma once

#include "compiler/passes/term.hpp"

namespace weft::detail::formula {

struct Complex {
  Term re;
  Term im;
};

/// An element-wise op with a complex result, in real arithmetic.
Complex complex_function(Op op, Complex z);
Complex complex_function(Op op, Complex z, Complex w);

}  // namespace weft::detail::formula
