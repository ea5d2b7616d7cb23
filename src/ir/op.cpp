#include "ir/op.hpp"

#include <algorithm>

namespace weft::detail {

bool takes_complex(Op op) {
  using enum Op;
  constexpr std::array kOthers{copy,        cast,        real, imag,   conj,      negative, round,    sqrt,
                               exp,         expm1,       log,  log1p,  log2,      log10,    sin,      cos,
                               sinh,        cosh,        tanh, asinh,  sigmoid,   add,      subtract, multiply,
                               mul_or_zero, divide,      pow,  equal,  not_equal, where,    sum,      matmul,
                               gather,      scatter_add, pad,  concat, result,    transfer, refine,   times_slope};
  const OpKind kind = kind_of(op);
  return kind == OpKind::source || kind == OpKind::view || kind == OpKind::compound || is_convolution(op) ||
         std::ranges::find(kOthers, op) != kOthers.end();
}

}  // namespace weft::detail
