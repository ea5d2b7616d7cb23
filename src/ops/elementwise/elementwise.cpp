#include "weft/ops/elementwise.hpp"

#include <limits>

#include "ops/building.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/elementwise/smooth_square.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"

namespace weft {

namespace detail {

namespace {

/// How `maximum` and `minimum` share a derivative: none to the loser, and half each at a tie. Nothing loses to a NaN.
Tensor share(const Tensor& loses, const Call& c) { return where(c.x == c.y, 0.5, (!loses).to(c.out.dtype())); }

Tensor slope_in_base(const Call& c) {
  const Tensor slope = mul_or_zero(c.y, pow(c.x, c.y - 1));
  return c.attributes.has<FlatAtZero>() ? where(c.x == 0, 0, slope) : slope;
}

Tensor pass_through(const Call& /*call*/, const Tensor& dy, std::size_t /*input*/) { return dy; }

Tensor masked_cotangent(const Call& c, const Tensor& dy, std::size_t input) {
  // While a function is traced, a constant mask on a filled cotangent would be computed at once, and kept as a constant
  // of the mask's size. A zero that is itself traced leaves the choice to the kernel that uses it.
  const bool would_grow = !node_of(c.out).has_data() && node_of(dy).value.is_filled() && node_of(c.x).has_data() &&
                          !node_of(c.x).value.is_filled();
  if (!would_grow) return input == 1 ? where(c.x, dy, 0) : where(c.x, 0, dy);
  const Tensor zero = iota({}, DType::i32, c.out).to(dy.dtype());
  return input == 1 ? where(c.x, dy, zero) : where(c.x, zero, dy);
}

// clang-format off
constexpr std::array kElementwiseRules{
    linear(Op::add,      pass_through),
    linear(Op::refine,   pass_through),
    linear(Op::subtract, [](const Call&, const Tensor& dy, std::size_t input) { return input == 0 ? dy : -dy; }),
    linear(Op::negative, [](const Call&, const Tensor& dy, std::size_t) { return -dy; }),
    linear(Op::cast,     [](const Call& c, const Tensor& dy, std::size_t) { return dy.to(c.x.dtype()); }),
    linear(Op::where,    masked_cotangent),

    elementwise(Op::abs,  [](const Call& c) { return sign(c.x); }),
    elementwise(Op::relu, [](const Call& c) { return (c.out != 0).to(c.x.dtype()); }),

    elementwise(Op::multiply,    [](const Call& c) { return c.y; },
                                 [](const Call& c) { return c.x; }),
    elementwise(Op::mul_or_zero, [](const Call& c) { return c.y; },
                                 [](const Call& c) { return c.x; }),
    elementwise(Op::times_slope, [](const Call& c) { return c.y; },
                                 [](const Call& c) { return c.x; }),
    elementwise(Op::divide,      [](const Call& c) { return 1 / c.y; },
                                 [](const Call& c) { return -c.out / c.y; }),
    elementwise(Op::remainder,   [](const Call& c) { return ones_like(c.out); },
                                 [](const Call& c) { return -floor_divide(c.x, c.y); }),
    elementwise(Op::pow,         slope_in_base,
                                 [](const Call& c) { return mul_or_zero(c.out, log(c.x)); }),
    elementwise(Op::maximum,     [](const Call& c) { return share(c.x < c.y, c); },
                                 [](const Call& c) { return share(c.y < c.x, c); }),
    elementwise(Op::minimum,     [](const Call& c) { return share(c.x > c.y, c); },
                                 [](const Call& c) { return share(c.y > c.x, c); }),
    elementwise(Op::copysign,    [](const Call& c) { return sign(c.x) * sign(c.out); },
                                 [](const Call& c) { return zeros_like(c.out); }),
    elementwise(Op::confine,     [](const Call& c) { return ones_like(c.out); }),
    elementwise(Op::nextafter,   [](const Call& c) { return ones_like(c.out); },
                                 [](const Call& c) { return zeros_like(c.out); }),
};
// clang-format on

/// `floor_divide` or `remainder`. `message` is the error for an integer divisor of 0.
Tensor division(Op op, const Operand& a, const Operand& b, const char* message) {
  const DType dtype = common_dtype(a, b);
  const bool is_known_safe = b.tensor() == nullptr && b.number().as<bool>();
  if (!is_integer(dtype) || is_known_safe) return arithmetic(op, a, b);
  const Tensor divisor = as_tensor(name_of(op), b, dtype).to(DType::i64);
  const Tensor checked = detail::required(divisor != 0, divisor, Check{message});
  return arithmetic(op, a, checked.to(dtype));
}

Tensor rounded(Op op, const Tensor& x) { return is_integer(x.dtype()) ? without_tie(x) : arithmetic(op, x); }

/// The exponent, if it is a whole C++ number that is small enough to multiply out.
std::optional<int> small_whole_number(const Operand& exponent) {
  if (exponent.tensor() != nullptr || is_complex(exponent.number().dtype())) return std::nullopt;
  const auto value = exponent.number().as<double>();
  return std::abs(value) <= 100 && value == std::trunc(value) ? std::optional(static_cast<int>(value)) : std::nullopt;
}

/// Unlike exp(n log z), this is exact for i^2.
Tensor power_by_squaring(const Tensor& z, int n) {
  if (n < 0) return power_by_squaring(1 / z, -n);
  if (n < 2) return n == 0 ? ones_like(z) : z;
  const Tensor even = square(power_by_squaring(z, n / 2));
  return n % 2 == 0 ? even : even * z;
}

/// z / |z|. Any constant scale leaves it and its derivatives as they are, and this one keeps |z| in range.
Tensor direction(const Tensor& z) {
  const Tensor size = without_gradient(maximum(abs(real(z)), abs(imag(z))));
  const auto divisor = [&](const Tensor& x) { return where(size == 0, std::numeric_limits<double>::infinity(), x); };
  const Tensor scaled = z / divisor(size);
  return scaled / divisor(abs(scaled));
}

}  // namespace

std::span<const Rule> elementwise_rules() { return kElementwiseRules; }

Tensor refined(const Tensor& rough, const Tensor& accurate) {
  return apply(Op::refine, {rough, without_gradient(accurate)});
}

Tensor without_gradient(const Tensor& x) {
  const Node& node = node_of(x);
  if (!node.has_data()) return apply(Op::stop_gradient, {x});
  return node.scopes.empty() && node.cuts.empty() ? x : wrap(node.value);
}

}  // namespace detail

using detail::arithmetic;
using detail::floating;
using detail::Op;
using detail::rounded;

Tensor add(const Operand& a, const Operand& b) { return arithmetic(Op::add, a, b); }
Tensor subtract(const Operand& a, const Operand& b) { return arithmetic(Op::subtract, a, b); }
Tensor multiply(const Operand& a, const Operand& b) {
  const Tensor product = arithmetic(Op::multiply, a, b);
  return a.tensor() != nullptr && b.tensor() != nullptr ? detail::smoothed_product(*a.tensor(), *b.tensor(), product)
                                                        : product;
}
Tensor mul_or_zero(const Operand& a, const Operand& b) { return arithmetic(Op::mul_or_zero, a, b); }
Tensor divide(const Operand& a, const Operand& b) { return floating(Op::divide, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return arithmetic(Op::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return arithmetic(Op::minimum, a, b); }
Tensor negative(const Tensor& x) { return arithmetic(Op::negative, x); }
Tensor abs(const Tensor& x) { return is_complex(x.dtype()) ? hypot(real(x), imag(x)) : arithmetic(Op::abs, x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor reciprocal(const Tensor& x) { return 1 / x; }

Tensor pow(const Operand& base, const Operand& exponent) {
  if (base.tensor() != nullptr && is_complex(base.tensor()->dtype())) {
    if (const auto n = detail::small_whole_number(exponent)) return detail::power_by_squaring(*base.tensor(), *n);
  }
  const Tensor power = arithmetic(Op::pow, base, exponent);
  const std::optional<int> n = base.tensor() != nullptr ? detail::small_whole_number(exponent) : std::nullopt;
  return n > 0 && *n % 2 == 0 ? detail::smoothed_power(*base.tensor(), *n, power) : power;
}

Tensor positive(const Tensor& x) {
  detail::refuse_bool("positive", x.dtype());
  return detail::without_tie(x);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return detail::division(Op::floor_divide, a, b,
                          "floor_divide: integer division by zero. Guard the divisor with where.");
}

Tensor remainder(const Operand& a, const Operand& b) {
  return detail::division(Op::remainder, a, b, "remainder: integer division by zero. Guard the divisor with where.");
}

Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  detail::refuse_complex("clip", x.dtype());
  const Tensor raised = min ? maximum(x, *min) : detail::without_tie(x);
  return max ? minimum(raised, *max) : raised;
}

Tensor sign(const Tensor& x) {
  if (is_complex(x.dtype())) return detail::direction(x);
  const Tensor otherwise = detail::without_gradient(x);  // zero or NaN, where it is used
  return where(x > 0, 1, is_unsigned_integer(x.dtype()) ? otherwise : where(x < 0, -1, otherwise));
}

Tensor floor(const Tensor& x) { return rounded(Op::floor, x); }
Tensor ceil(const Tensor& x) { return rounded(Op::ceil, x); }
Tensor trunc(const Tensor& x) { return rounded(Op::trunc, x); }
Tensor round(const Tensor& x) { return rounded(Op::round, x); }

Tensor copysign(const Operand& magnitude, const Operand& sign) { return floating(Op::copysign, magnitude, sign); }
Tensor nextafter(const Operand& x, const Operand& towards) { return floating(Op::nextafter, x, towards); }

Tensor detail::number_beside(std::string_view caller, const Operand& number, const Tensor& x) {
  return as_tensor(caller, number, common_dtype(number, x), has_chosen_precision(number, x));
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  detail::require_bool("where", condition);
  const DType dtype = detail::common_dtype(a, b);
  const bool is_chosen = detail::has_chosen_precision(a, b);
  return detail::apply(detail::Op::where, {condition, detail::as_tensor("where", a, dtype, is_chosen),
                                           detail::as_tensor("where", b, dtype, is_chosen)});
}

}  // namespace weft
