#pragma once

// The ops of a Program. Each row gives the name, the kind, the number of operands and the type of the attributes.

#include <string_view>

#include "ir/attributes.hpp"

namespace weft::detail {

/// How the compiler and the back ends treat an op.
enum class OpKind : std::uint8_t {
  source,       // has no operand whose values matter
  view,         // changes only the layout of its first operand
  elementwise,  // its operands broadcast to the result's shape
  reduction,    // keeps the rank, with size 1 on the reduced axes
  window,       // slides a window over an image: see window.hpp
  compound,     // has a Definition and any number of results, which `result` ops pick
  other,
};

// clang-format off

// The maths functions on floats. Every back end gets each from the formula of the same name in codegen/maths.
#define WEFT_MATHS_OPS(X)                                                                                  \
  X(floor, elementwise, 1, NoAttributes)                                                                   \
  X(ceil, elementwise, 1, NoAttributes)                                                                    \
  X(round, elementwise, 1, NoAttributes)          /* halves go to the even neighbour */                    \
  X(trunc, elementwise, 1, NoAttributes)                                                                   \
  X(exp, elementwise, 1, NoAttributes)                                                                     \
  X(expm1, elementwise, 1, NoAttributes)                                                                   \
  X(log, elementwise, 1, NoAttributes)                                                                     \
  X(log1p, elementwise, 1, NoAttributes)                                                                   \
  X(log2, elementwise, 1, NoAttributes)                                                                    \
  X(log10, elementwise, 1, NoAttributes)                                                                   \
  X(sin, elementwise, 1, NoAttributes)                                                                     \
  X(cos, elementwise, 1, NoAttributes)                                                                     \
  X(sinh, elementwise, 1, NoAttributes)                                                                    \
  X(cosh, elementwise, 1, NoAttributes)                                                                    \
  X(tanh, elementwise, 1, NoAttributes)                                                                    \
  X(asinh, elementwise, 1, NoAttributes)                                                                   \
  X(erf, elementwise, 1, NoAttributes)                                                                     \
  X(erfc, elementwise, 1, NoAttributes)                                                                    \
  X(sigmoid, elementwise, 1, NoAttributes)                                                                 \
  X(softplus, elementwise, 1, NoAttributes)                                                                \
  X(tanh_slope, elementwise, 2, NoAttributes)     /* (tanh x, x): 1 - tanh^2 x, exact in the tails */      \
  X(sigmoid_slope, elementwise, 2, NoAttributes)  /* (sigmoid x, x): likewise */                           \
  X(hypot, elementwise, 2, NoAttributes)                                                                   \
  X(atan2, elementwise, 2, NoAttributes)                                                                   \
  X(logaddexp, elementwise, 2, NoAttributes)                                                               \
  X(xlogy, elementwise, 2, NoAttributes)

// These have formulas too, but are cheap enough for the interpreter to chain. Most also take integers.
#define WEFT_PIECEWISE_OPS(X)                                                                              \
  X(relu, elementwise, 1, NoAttributes)                                                                    \
  X(confine, elementwise, 2, NoAttributes)        /* (x, limit): clamped, and 0 if subnormal */            \
  X(mul_or_zero, elementwise, 2, NoAttributes)                                                             \
  X(times_slope, elementwise, 2, NoAttributes)    /* mul_or_zero, but NaN * 0 is NaN */                    \
  X(maximum, elementwise, 2, NoAttributes)                                                                 \
  X(minimum, elementwise, 2, NoAttributes)

// The operands of an element-wise op share one dtype, except that a complex product or quotient may have one real
// operand, of the same precision.
#define WEFT_OPS(X)                                                                                        \
  X(input, source, 0, Ordinal)                                                                             \
  X(constant, source, 0, Ordinal)                                                                          \
  X(fill, source, 0, FillValue)                                                                            \
  X(iota, source, kAny, NoAttributes)             /* row-major positions, on its operand's device */       \
  X(identity, view, 1, VariableMark)                                                                       \
  X(stop_gradient, view, 1, NoAttributes)                                                                  \
  X(barrier, view, 1, NoAttributes)               /* stops the merging of equal work across it */          \
  X(reshape, view, 1, NoAttributes)                                                                        \
  X(transpose, view, 1, AxisOrder)                                                                         \
  X(broadcast, view, 1, NoAttributes)                                                                      \
  X(slice, view, 1, SliceRange)                                                                            \
  X(composite, view, kAny, Composite)             /* (result, inputs...): the result, under a name */      \
  X(copy, elementwise, 1, NoAttributes)           /* makes a contiguous copy */                            \
  X(cast, elementwise, 1, NoAttributes)                                                                    \
  X(real, elementwise, 1, NoAttributes)                                                                    \
  X(imag, elementwise, 1, NoAttributes)                                                                    \
  X(conj, elementwise, 1, NoAttributes)                                                                    \
  X(make_complex, elementwise, 2, NoAttributes)   /* (real part, imaginary part) */                        \
  X(negative, elementwise, 1, NoAttributes)                                                                \
  X(abs, elementwise, 1, NoAttributes)                                                                     \
  X(sqrt, elementwise, 1, FlatAtZero)                                                                      \
  X(lgamma, elementwise, 1, NoAttributes)                                                                  \
  X(refine, elementwise, 2, NoAttributes)         /* (rough, accurate): see refined() */                   \
  X(add, elementwise, 2, Contractible)                                                                     \
  X(subtract, elementwise, 2, NoAttributes)                                                                \
  X(multiply, elementwise, 2, NoAttributes)                                                                \
  X(divide, elementwise, 2, NoAttributes)                                                                  \
  X(floor_divide, elementwise, 2, NoAttributes)   /* an integer divisor of 0 gives 0 */                    \
  X(remainder, elementwise, 2, NoAttributes)      /* likewise */                                           \
  X(pow, elementwise, 2, FlatAtZero)                                                                       \
  X(polygamma, elementwise, 2, NoAttributes)      /* (x, n): the nth derivative of digamma */              \
  X(copysign, elementwise, 2, NoAttributes)                                                                \
  X(nextafter, elementwise, 2, NoAttributes)                                                               \
  X(equal, elementwise, 2, NoAttributes)                                                                   \
  X(not_equal, elementwise, 2, NoAttributes)                                                               \
  X(less, elementwise, 2, NoAttributes)                                                                    \
  X(less_equal, elementwise, 2, NoAttributes)                                                              \
  X(logical_and, elementwise, 2, NoAttributes)                                                             \
  X(logical_or, elementwise, 2, NoAttributes)                                                              \
  X(logical_not, elementwise, 1, NoAttributes)                                                             \
  X(bitwise_and, elementwise, 2, NoAttributes)                                                             \
  X(bitwise_or, elementwise, 2, NoAttributes)                                                              \
  X(bitwise_xor, elementwise, 2, NoAttributes)                                                             \
  X(shift_left, elementwise, 2, NoAttributes)     /* a count out of range shifts every bit out */          \
  X(shift_right, elementwise, 2, NoAttributes)    /* likewise */                                           \
  X(threefry, elementwise, 2, NoAttributes)       /* (key, counter): Threefry-2x32, 20 rounds */           \
  X(where, elementwise, 3, DropoutMask)           /* (bool, a, b). Or it is Unlikely */                    \
  X(require, elementwise, 2, Check)               /* (holds, int64 x): x; else 0, and the run fails */     \
  X(sum, reduction, 1, ReducedAxes)                                                                        \
  X(max, reduction, 1, ReducedAxes)                                                                        \
  X(min, reduction, 1, ReducedAxes)                                                                        \
  X(matmul, other, 2, Guard)                      /* [..., m, k] by [..., k, n] */                         \
  X(gather, other, 2, OneAxis)                    /* (x, int64 indices in range, like the result) */       \
  X(scatter_add, other, kAny, OneAxis)            /* (updates, indices[, x]): adds to x, or to zeros */    \
  X(put, other, 3, OneAxis)                       /* (updates, indices, x): the last update wins */        \
  X(pad, other, 1, SliceRange)                    /* embeds in zeros: the transpose of slice */            \
  X(concat, other, kAny, OneAxis)                                                                          \
  X(conv, window, 2, WindowAxes)                  /* (x, w) to y */                                        \
  X(conv_input, window, 2, WindowAxes)            /* (y, w) to x */                                        \
  X(conv_weight, window, 2, WindowAxes)           /* (x, y) to w. The zeros of y are guarded */            \
  X(max_pool, window, 1, WindowAxes)              /* x to y. Padding is -inf */                            \
  X(pool_pick, window, 2, WindowAxes)             /* (x, keys) to y: x at the first largest key */         \
  X(pool_spread, window, 2, WindowAxes)           /* (y, keys) to x: the transpose of pool_pick */         \
  X(loop, compound, kAny, SharedDefinition)       /* a LoopDefinition */                                   \
  X(host, compound, kAny, SharedDefinition)       /* a HostDefinition */                                   \
  X(custom, compound, kAny, SharedDefinition)     /* its last operands, with derivatives of its own */     \
  X(result, other, 1, Ordinal)                    /* picks one result of a compound op */                  \
  X(transfer, other, 1, NoAttributes)             /* between devices; never part of a Plan */              \
  WEFT_PIECEWISE_OPS(X)                                                                                    \
  WEFT_MATHS_OPS(X)
// clang-format on

enum class Op : std::uint8_t {
#define WEFT_OP_CODE(name, ...) name,
  WEFT_OPS(WEFT_OP_CODE)
#undef WEFT_OP_CODE
};

struct OpInfo {
  std::string_view name;
  OpKind kind;
  int operand_count;
};

/// As a number of operands.
inline constexpr int kAny = -1;

inline constexpr std::array kOps{
#define WEFT_OP_INFO(name, kind, operand_count, Type) OpInfo{#name, OpKind::kind, operand_count},
    WEFT_OPS(WEFT_OP_INFO)
#undef WEFT_OP_INFO
};

constexpr const OpInfo& info_of(Op op) { return kOps[static_cast<std::size_t>(op)]; }
constexpr std::string_view name_of(Op op) { return info_of(op).name; }
constexpr OpKind kind_of(Op op) { return info_of(op).kind; }
constexpr bool is_convolution(Op op) { return op == Op::conv || op == Op::conv_input || op == Op::conv_weight; }

/// Whether an op has a meaning for complex operands.
bool takes_complex(Op op);

/// Whether `attributes` have the type that the table gives for `op`.
bool takes_attributes(Op op, const Attributes& attributes);

/// What a reduction gives over no elements.
Scalar reduction_identity(Op op, DType dtype);

}  // namespace weft::detail
