#include "weft/ops/elementwise.hpp"

#include <limits>
#include <numbers>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"

namespace weft {

namespace detail {

namespace {

/// How `maximum` and `minimum` share a derivative: all to the winner, and half each at a tie.
Tensor share(const Tensor& wins, const Call& c) { return where(c.x == c.y, 0.5, wins.to(c.out.dtype())); }

Tensor pass_through(const Call& /*call*/, const Tensor& dy, std::size_t /*input*/) { return dy; }

// clang-format off
constexpr std::array kRules{
    linear(Op::add,      pass_through),
    linear(Op::subtract, [](const Call&, const Tensor& dy, std::size_t input) { return input == 0 ? dy : -dy; }),
    linear(Op::negative, [](const Call&, const Tensor& dy, std::size_t) { return -dy; }),
    linear(Op::cast,     [](const Call& c, const Tensor& dy, std::size_t) { return dy.to(c.x.dtype()); }),
    linear(Op::where,    [](const Call& c, const Tensor& dy, std::size_t input) {
      return input == 1 ? where(c.x, dy, 0) : where(c.x, 0, dy);
    }),

    elementwise(Op::abs,      [](const Call& c) { return sign(c.x); }),
    elementwise(Op::sqrt,     [](const Call& c) { return 0.5 / c.out; }),
    elementwise(Op::exp,      [](const Call& c) { return c.out; }),
    elementwise(Op::expm1,    [](const Call& c) { return exp(c.x); }),
    elementwise(Op::log,      [](const Call& c) { return 1 / c.x; }),
    elementwise(Op::log1p,    [](const Call& c) { return 1 / (1 + c.x); }),
    elementwise(Op::sin,      [](const Call& c) { return cos(c.x); }),
    elementwise(Op::cos,      [](const Call& c) { return -sin(c.x); }),
    elementwise(Op::tanh,     [](const Call& c) { return 1 - square(c.out); }),
    elementwise(Op::erf,      [](const Call& c) { return exp(-square(c.x)) * (2 * std::numbers::inv_sqrtpi); }),
    elementwise(Op::sigmoid,  [](const Call& c) { return c.out * (1 - c.out); }),
    elementwise(Op::softplus, [](const Call& c) { return sigmoid(c.x); }),
    elementwise(Op::relu,     [](const Call& c) { return (c.out > 0).to(c.x.dtype()); }),

    elementwise(Op::multiply,    [](const Call& c) { return c.y; },
                                 [](const Call& c) { return c.x; }),
    elementwise(Op::mul_or_zero, [](const Call& c) { return c.y; },
                                 [](const Call& c) { return c.x; }),
    elementwise(Op::divide,      [](const Call& c) { return 1 / c.y; },
                                 [](const Call& c) { return -c.out / c.y; }),
    elementwise(Op::pow,         [](const Call& c) { return mul_or_zero(c.y, pow(c.x, c.y - 1)); },
                                 [](const Call& c) { return mul_or_zero(c.out, log(c.x)); }),
    elementwise(Op::maximum,     [](const Call& c) { return share(c.x > c.y, c); },
                                 [](const Call& c) { return share(c.y > c.x, c); }),
    elementwise(Op::minimum,     [](const Call& c) { return share(c.x < c.y, c); },
                                 [](const Call& c) { return share(c.y < c.x, c); }),
};
// clang-format on

/// Bool, integer and float, in rising order.
int kind_rank(DType dtype) { return is_floating(dtype) ? 2 : static_cast<int>(is_integer(dtype)); }

DType common_dtype(const Operand& a, const Operand& b) {
  if (a.tensor() != nullptr && b.tensor() != nullptr) return result_type(a.tensor()->dtype(), b.tensor()->dtype());
  DType dtype = DType::boolean;
  for (const Operand* operand : {&a, &b}) {
    if (operand->tensor() != nullptr) dtype = operand->tensor()->dtype();
  }
  for (const Operand* operand : {&a, &b}) {
    const DType number = operand->number().dtype();
    if (operand->tensor() == nullptr && kind_rank(number) > kind_rank(dtype))
      dtype = is_floating(number) ? DType::f32 : DType::i64;
  }
  return dtype;
}

Tensor as_tensor(std::string_view caller, const Operand& operand, DType dtype) {
  if (operand.tensor() != nullptr) return operand.tensor()->to(dtype);
  const Scalar number = operand.number();
  const Scalar converted = number.to(dtype);
  if (is_integer(dtype) && converted.as<double>() != number.as<double>()) {
    fail("{}: the number {} does not fit the tensor's dtype, {}. Convert the tensor with Tensor::to.", caller,
         number.as<double>(), dtype);
  }
  return scalar(converted);
}

Tensor binary(Op op, const Operand& a, const Operand& b, DType operands, DType result) {
  const std::array inputs{as_tensor(name_of(op), a, operands), as_tensor(name_of(op), b, operands)};
  return apply(op, broadcast_shapes(name_of(op), inputs[0].shape(), inputs[1].shape()), result, inputs);
}

void refuse_bool(Op op, DType dtype) {
  if (dtype == DType::boolean)
    fail("{}: bool is not a number. Convert it with Tensor::to, or use the logical ops.", name_of(op));
}

void require_bool(Op op, const Tensor& x) {
  if (x.dtype() != DType::boolean)
    fail("{}: needs a bool tensor, but got {}. Compare it, as in x != 0.", name_of(op), x.spec());
}

Tensor arithmetic(Op op, const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  refuse_bool(op, dtype);
  return binary(op, a, b, dtype, dtype);
}

Tensor arithmetic(Op op, const Tensor& x) {
  refuse_bool(op, x.dtype());
  return apply(op, x.shape(), x.dtype(), {x});
}

Tensor real_function(Op op, const Tensor& x) { return arithmetic(op, as_floating(x)); }

Tensor comparison(Op op, const Operand& a, const Operand& b) {
  return binary(op, a, b, common_dtype(a, b), DType::boolean);
}

Tensor logic(Op op, const Tensor& a, const Tensor& b) {
  require_bool(op, a);
  require_bool(op, b);
  return comparison(op, a, b);
}

}  // namespace

std::span<const Rule> elementwise_rules() { return kRules; }

Tensor without_gradient(const Tensor& x) {
  const Node& node = node_of(x);
  if (!node.has_data()) return apply(Op::stop_gradient, x.shape(), x.dtype(), {x});
  return node.scopes.empty() ? x : wrap(node.value);
}

}  // namespace detail

using detail::arithmetic;
using detail::binary;
using detail::comparison;
using detail::logic;
using detail::Op;
using detail::real_function;
using detail::require_bool;

Tensor add(const Operand& a, const Operand& b) { return arithmetic(Op::add, a, b); }
Tensor subtract(const Operand& a, const Operand& b) { return arithmetic(Op::subtract, a, b); }
Tensor multiply(const Operand& a, const Operand& b) { return arithmetic(Op::multiply, a, b); }
Tensor mul_or_zero(const Operand& a, const Operand& b) { return arithmetic(Op::mul_or_zero, a, b); }
Tensor pow(const Operand& base, const Operand& exponent) { return arithmetic(Op::pow, base, exponent); }
Tensor maximum(const Operand& a, const Operand& b) { return arithmetic(Op::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return arithmetic(Op::minimum, a, b); }
Tensor negative(const Tensor& x) { return arithmetic(Op::negative, x); }
Tensor abs(const Tensor& x) { return arithmetic(Op::abs, x); }
Tensor square(const Tensor& x) { return x * x; }

Tensor divide(const Operand& a, const Operand& b) {
  const DType common = detail::common_dtype(a, b);
  const DType dtype = is_floating(common) ? common : DType::f32;
  return binary(Op::divide, a, b, dtype, dtype);
}

Tensor sign(const Tensor& x) {
  const Tensor otherwise = detail::without_gradient(x);  // zero or NaN, where it is used
  return where(x > 0, 1, is_unsigned_integer(x.dtype()) ? otherwise : where(x < 0, -1, otherwise));
}

Tensor sqrt(const Tensor& x) { return real_function(Op::sqrt, x); }
Tensor exp(const Tensor& x) { return real_function(Op::exp, x); }
Tensor expm1(const Tensor& x) { return real_function(Op::expm1, x); }
Tensor log(const Tensor& x) { return real_function(Op::log, x); }
Tensor log1p(const Tensor& x) { return real_function(Op::log1p, x); }
Tensor sin(const Tensor& x) { return real_function(Op::sin, x); }
Tensor cos(const Tensor& x) { return real_function(Op::cos, x); }
Tensor tanh(const Tensor& x) { return real_function(Op::tanh, x); }
Tensor erf(const Tensor& x) { return real_function(Op::erf, x); }
Tensor sigmoid(const Tensor& x) { return real_function(Op::sigmoid, x); }
Tensor softplus(const Tensor& x) { return real_function(Op::softplus, x); }

Tensor equal(const Operand& a, const Operand& b) { return comparison(Op::equal, a, b); }
Tensor not_equal(const Operand& a, const Operand& b) { return comparison(Op::not_equal, a, b); }
Tensor less(const Operand& a, const Operand& b) { return comparison(Op::less, a, b); }
Tensor less_equal(const Operand& a, const Operand& b) { return comparison(Op::less_equal, a, b); }
Tensor greater(const Operand& a, const Operand& b) { return less(b, a); }
Tensor greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }
Tensor logical_and(const Tensor& a, const Tensor& b) { return logic(Op::logical_and, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return logic(Op::logical_or, a, b); }
Tensor isnan(const Tensor& x) { return x != x; }

Tensor logical_not(const Tensor& x) {
  require_bool(Op::logical_not, x);
  return detail::apply(Op::logical_not, x.shape(), DType::boolean, {x});
}

Tensor isfinite(const Tensor& x) {
  return is_floating(x.dtype()) ? abs(x) < std::numeric_limits<double>::infinity() : full(x.shape(), true);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  require_bool(Op::where, condition);
  const DType dtype = detail::common_dtype(a, b);
  const std::array inputs{condition, detail::as_tensor("where", a, dtype), detail::as_tensor("where", b, dtype)};
  const Shape values = detail::broadcast_shapes("where", inputs[1].shape(), inputs[2].shape());
  return detail::apply(Op::where, detail::broadcast_shapes("where", condition.shape(), values), dtype, inputs);
}

}  // namespace weft
