#include "ir/op.hpp"

#include <algorithm>
#include <limits>

namespace weft::detail {

bool takes_complex(Op op) {
  using enum Op;
  constexpr std::array kOthers{copy,   cast,      real,    imag,        conj,     negative, round,       sqrt,   exp,
                               expm1,  log,       log1p,   log2,        log10,    sin,      cos,         sinh,   cosh,
                               tanh,   asinh,     sigmoid, add,         subtract, multiply, mul_or_zero, divide, pow,
                               equal,  not_equal, where,   sum,         matmul,   gather,   scatter_add, pad,    concat,
                               result, transfer,  refine,  times_slope, put};
  const OpKind kind = kind_of(op);
  return kind == OpKind::source || kind == OpKind::view || kind == OpKind::compound || is_convolution(op) ||
         std::ranges::find(kOthers, op) != kOthers.end();
}

namespace {

template <class T>
bool is_of_type(const Attributes& attributes) {
  constexpr bool kIsMark = std::is_empty_v<T> || std::is_same_v<T, VariableMark>;
  return attributes.has<T>() || (kIsMark && attributes.has<NoAttributes>());
}

}  // namespace

bool takes_attributes(Op op, const Attributes& attributes) {
#define WEFT_TYPE_TEST(name, kind, operand_count, Type) &is_of_type<Type>,
  constexpr std::array kTests{WEFT_OPS(WEFT_TYPE_TEST)};
#undef WEFT_TYPE_TEST
  return kTests[static_cast<std::size_t>(op)](attributes) || (op == Op::where && attributes.has<Unlikely>());
}

std::size_t hash_of(const Attributes& attributes) {
  // Only these types often tell apart ops that are otherwise alike.
  if (attributes.has<Ordinal>()) return attributes.as<Ordinal>().number;
  if (attributes.has<SliceRange>()) return attributes.as<SliceRange>().start;
  if (!attributes.has<FillValue>()) return 0;
  return std::hash<double>()(attributes.as<FillValue>().value.as<std::complex<double>>().real());
}

Scalar reduction_identity(Op op, DType dtype) {
  if (op == Op::sum) return Scalar(0).to(dtype);
  if (dtype == DType::boolean) return op == Op::min;
  const double infinity = std::numeric_limits<double>::infinity();
  return Scalar(op == Op::max ? -infinity : infinity).to(dtype);
}

}  // namespace weft::detail
