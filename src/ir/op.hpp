#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "core/shapes.hpp"
#include "ir/window.hpp"
#include "weft/core/scalar.hpp"
#include "weft/core/spec.hpp"

namespace weft::detail {

/// How the compiler and the back ends treat an op.
enum class OpKind : std::uint8_t {
  source,       // has no operand whose values matter
  view,         // changes only the layout
  elementwise,  // its operands broadcast to the result's shape
  reduction,    // keeps the rank, with size 1 on `axes`
  window,       // slides `window` over an image: see window.hpp
  compound,     // has a Definition and any number of results, which `result` ops pick
  other,
};

// Every primitive, with the attributes that it reads. The operands of an element-wise op share one dtype, except
// that a complex product or quotient may have one real operand, of the same precision.
// clang-format off
#define WEFT_OPS(X)                                                                                                   \
  X(input, source)              /* start: which input */                                                              \
  X(constant, source)           /* start: which constant */                                                           \
  X(fill, source)               /* value */                                                                           \
  X(iota, source)               /* the position in row-major order; its operand gives only the device */              \
  X(identity, view)                                                                                                   \
  X(stop_gradient, view)                                                                                              \
  X(barrier, view)              /* what follows it is never merged with the same work before it */                    \
  X(reshape, view)                                                                                                    \
  X(transpose, view)            /* order */                                                                           \
  X(broadcast, view)                                                                                                  \
  X(slice, view)                /* axis, start, step */                                                               \
  X(copy, elementwise)          /* makes a contiguous copy */                                                         \
  X(cast, elementwise)                                                                                                \
  X(real, elementwise)          /* of a complex value, as are the next two */                                         \
  X(imag, elementwise)                                                                                                \
  X(conj, elementwise)                                                                                                \
  X(make_complex, elementwise)  /* (real part, imaginary part) */                                                     \
  X(negative, elementwise)                                                                                            \
  X(abs, elementwise)                                                                                                 \
  X(floor, elementwise)         /* on floats, as are the next three */                                                \
  X(ceil, elementwise)                                                                                                \
  X(round, elementwise)         /* halves go to the even neighbour */                                                 \
  X(trunc, elementwise)                                                                                               \
  X(sqrt, elementwise)          /* start: kFlatAtZero or 0, as for pow */                                             \
  X(exp, elementwise)                                                                                                 \
  X(expm1, elementwise)                                                                                               \
  X(log, elementwise)                                                                                                 \
  X(log1p, elementwise)                                                                                               \
  X(log2, elementwise)                                                                                                \
  X(log10, elementwise)                                                                                               \
  X(sin, elementwise)                                                                                                 \
  X(cos, elementwise)                                                                                                 \
  X(sinh, elementwise)                                                                                                \
  X(cosh, elementwise)                                                                                                \
  X(tanh, elementwise)                                                                                                \
  X(asinh, elementwise)                                                                                               \
  X(erf, elementwise)                                                                                                 \
  X(erfc, elementwise)                                                                                                \
  X(lgamma, elementwise)                                                                                              \
  X(sigmoid, elementwise)                                                                                             \
  X(softplus, elementwise)                                                                                            \
  X(relu, elementwise)                                                                                                \
  X(tanh_slope, elementwise)    /* (tanh x, x): 1 - tanh^2 x, with its relative accuracy in the tails */              \
  X(sigmoid_slope, elementwise) /* (sigmoid x, x): likewise */                                                        \
  X(confine, elementwise)       /* (x, limit): x within +-limit, or 0 if it is subnormal. Its slope is 1 */           \
  X(refine, elementwise)        /* (rough, accurate): the second, with the derivatives of the first */                \
  X(add, elementwise)                                                                                                 \
  X(subtract, elementwise)                                                                                            \
  X(multiply, elementwise)                                                                                            \
  X(mul_or_zero, elementwise)                                                                                         \
  X(times_slope, elementwise)   /* mul_or_zero, except that a second operand of 0 does not hide a NaN in the first */ \
  X(divide, elementwise)                                                                                              \
  X(floor_divide, elementwise)  /* an integer divisor of 0 gives 0 */                                                 \
  X(remainder, elementwise)     /* likewise */                                                                        \
  X(pow, elementwise)                                                                                                 \
  X(hypot, elementwise)                                                                                               \
  X(atan2, elementwise)                                                                                               \
  X(logaddexp, elementwise)                                                                                           \
  X(xlogy, elementwise)                                                                                               \
  X(polygamma, elementwise)     /* (x, n): the nth derivative of digamma */                                           \
  X(copysign, elementwise)                                                                                            \
  X(nextafter, elementwise)                                                                                           \
  X(maximum, elementwise)                                                                                             \
  X(minimum, elementwise)                                                                                             \
  X(equal, elementwise)                                                                                               \
  X(not_equal, elementwise)                                                                                           \
  X(less, elementwise)                                                                                                \
  X(less_equal, elementwise)                                                                                          \
  X(logical_and, elementwise)                                                                                         \
  X(logical_or, elementwise)                                                                                          \
  X(logical_not, elementwise)                                                                                         \
  X(bitwise_and, elementwise)                                                                                         \
  X(bitwise_or, elementwise)                                                                                          \
  X(bitwise_xor, elementwise)                                                                                         \
  X(shift_left, elementwise)    /* a count out of range shifts every bit out */                                       \
  X(shift_right, elementwise)   /* likewise */                                                                        \
  X(threefry, elementwise)      /* (key, counter), both uint64: Threefry-2x32 with 20 rounds */                       \
  X(where, elementwise)         /* (bool, a, b) */                                                                    \
  X(require, elementwise)       /* (bool, int64 x): x where true; elsewhere 0, and the run fails. message, start */   \
  X(sum, reduction)                                                                                                   \
  X(max, reduction)                                                                                                   \
  X(min, reduction)                                                                                                   \
  X(matmul, other)              /* [..., m, k] by [..., k, n], with equal leading axes. start: a Guard */             \
  X(gather, other)              /* (x, int64 indices shaped like the result), axis. The indices are in range */       \
  X(scatter_add, other)         /* (updates, indices shaped like them) into zeros, axis. The transpose of gather */   \
  X(pad, other)                 /* axis, start, step. Embeds its operand in zeros: the transpose of slice */          \
  X(concat, other)              /* axis */                                                                            \
  X(conv, window)               /* (x, w) to y */                                                                     \
  X(conv_input, window)         /* (y, w) to x */                                                                     \
  X(conv_weight, window)        /* (x, y) to w. The zeros of y are guarded: see Guard */                              \
  X(max_pool, window)           /* x to y. Padding is -inf */                                                         \
  X(pool_pick, window)          /* (x, keys like x) to y: x at each window's first largest key, or last NaN */        \
  X(pool_spread, window)        /* (y, keys) to x. The transpose of pool_pick */                                      \
  X(loop, compound)             /* a LoopDefinition */                                                                \
  X(host, compound)             /* a HostDefinition */                                                                \
  X(custom, compound)           /* its results are its last operands, with derivatives of their own */                \
  X(result, other)              /* start: which result of its compound operand */                                     \
  X(transfer, other)            /* between devices; never part of a Plan */
// clang-format on

enum class Op : std::uint8_t {
#define WEFT_OP_CODE(name, kind) name,
  WEFT_OPS(WEFT_OP_CODE)
#undef WEFT_OP_CODE
};

struct OpInfo {
  std::string_view name;
  OpKind kind;
};

inline constexpr std::array kOps{
#define WEFT_OP_INFO(name, kind) OpInfo{#name, OpKind::kind},
    WEFT_OPS(WEFT_OP_INFO)
#undef WEFT_OP_INFO
};

constexpr std::string_view name_of(Op op) { return kOps[static_cast<std::size_t>(op)].name; }
constexpr OpKind kind_of(Op op) { return kOps[static_cast<std::size_t>(op)].kind; }

constexpr bool is_convolution(Op op) { return op == Op::conv || op == Op::conv_input || op == Op::conv_weight; }

/// Marks the root at the end of a norm, whose derivatives at 0 count as 0.
inline constexpr std::int64_t kFlatAtZero = 1;

/// Which operands of a matrix product are guarded. A zero in a guarded operand adds nothing to its sums, even where it
/// meets an infinity or a NaN. So a cotangent of 0, or a weight that is masked out, does no harm.
enum class Guard : std::uint8_t { none, first, second, both };
constexpr bool guards(Guard guard, int operand) { return (static_cast<int>(guard) >> operand & 1) != 0; }
constexpr Guard guard_of(bool first, bool second) { return static_cast<Guard>((first ? 1 : 0) | (second ? 2 : 0)); }
/// For the product of the transposes.
constexpr Guard swapped(Guard guard) { return guard_of(guards(guard, 1), guards(guard, 0)); }

/// Whether an op has a meaning for complex operands.
bool takes_complex(Op op);

/// What a compound op does. It never changes once an op has it.
struct Definition {
  virtual ~Definition() = default;

  std::string name;  // as the user knows it
  std::vector<Spec> results;
};

/// What an op needs besides its operands and the Spec of its result.
struct Attributes {
  int axis = 0;
  AxisMask axes = 0;
  std::int64_t start = 0;
  std::int64_t step = 0;
  std::array<std::uint8_t, kMaxRank> order{};
  WindowAxes window{};
  Scalar value{};
  /// A literal whose {0} is the offending value and whose {1} is `start`.
  const char* message = nullptr;
  std::shared_ptr<const Definition> definition{};

  static Attributes of(Guard guard) { return {.start = static_cast<std::int64_t>(guard)}; }
  Guard guard() const { return static_cast<Guard>(start); }

  template <class T>
  const T& defined_as() const {
    return static_cast<const T&>(*definition);
  }
  bool operator==(const Attributes&) const = default;
};

/// What a reduction gives over no elements.
Scalar reduction_identity(Op op, DType dtype);

}  // namespace weft::detail
