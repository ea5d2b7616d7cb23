#include "weft/ops/activation.hpp"

#include <numbers>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/reduction/exponentials.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/ops/split.hpp"

namespace weft {

namespace {

using detail::rounded_once;

constexpr double kLowSlope = 1.0 / 8;
constexpr double kHighSlope = 1.0 / 3;

detail::Exponentials exponentials(std::string_view caller, const Tensor& x, std::int64_t axis) {
  detail::resolve_axis(caller, axis, x.shape());
  detail::refuse_complex(caller, x.dtype());
  return {x, axis};
}

/// x cosh x - sinh x for |x| < 1, as the sum of 2k x^(2k + 1) / (2k + 1)!.
Tensor shrink_series(const Tensor& x) {
  const Tensor squared = square(x);
  Tensor total = ones_like(x);
  for (int k = x.dtype() == DType::f32 ? 5 : 9; k >= 1; --k)
    total = total * squared * (1.0 / (2 * k * (2 * k + 3))) + 1;
  return total * squared * x / 3;
}

}  // namespace

Tensor identity(const Tensor& x) { return detail::without_tie(x); }

Tensor relu(const Tensor& x) { return detail::apply(detail::Op::relu, {x}); }

Tensor leaky_relu(const Tensor& x) { return leaky_relu(x, 0.01); }
Tensor leaky_relu(const Tensor& x, double slope) { return where(x > 0, x, mul_or_zero(x, slope)); }
Tensor rrelu(const Tensor& x) { return leaky_relu(x, (kLowSlope + kHighSlope) / 2); }
Tensor rrelu(const Tensor& x, const Tensor& key) { return rrelu(x, key, kLowSlope, kHighSlope); }

Tensor rrelu(const Tensor& x, const Tensor& key, double lower, double upper) {
  if (!(lower <= upper)) detail::fail("rrelu: the lower slope {} must not exceed the upper one, {}.", lower, upper);
  return rounded_once(x, [&](const Tensor& y) {
    const Tensor slopes = random::uniform(key, y.shape(), DType::f32).to(y.dtype()) * (upper - lower) + lower;
    return where(y > 0, y, mul_or_zero(y, slopes));
  });
}

Tensor threshold_relu(const Tensor& x) { return threshold_relu(x, 1); }
Tensor threshold_relu(const Tensor& x, double threshold) { return where(x <= threshold, 0, x); }

Tensor elu(const Tensor& x) { return where(x > 0, x, expm1(x)); }
Tensor elu(const Tensor& x, double alpha) {
  return rounded_once(x, [&](const Tensor& y) { return where(y > 0, y, expm1(y) * alpha); });
}
Tensor celu(const Tensor& x) { return elu(x); }

Tensor celu(const Tensor& x, double alpha) {
  if (alpha == 0) detail::fail("celu: alpha must not be 0.");
  return rounded_once(x, [&](const Tensor& y) { return where(y > 0, y, expm1(y / alpha) * alpha); });
}

Tensor selu(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return elu(y, 1.6732632423543772) * 1.0507009873554805; });
}

// The gates reach 0 at -inf, where a plain product would be NaN.
Tensor silu(const Tensor& x) {
  return detail::as_composite({"silu"}, rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, sigmoid(y)); }),
                              {x});
}

Tensor gelu(const Tensor& x) {
  const Tensor result =
      rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, erfc(y * (-std::numbers::sqrt2 / 2)) * 0.5); });
  return detail::as_composite({"gelu"}, result, {x});
}

Tensor gelu_tanh(const Tensor& x) {
  // (1 + tanh(u)) / 2 = sigmoid(2 u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
  static constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Tensor result = rounded_once(x, [](const Tensor& y) {
    // Far out the gate is constant, and the derivatives of the cubic would overflow.
    const Tensor z = detail::refined(where(abs(y) < 100, y, 0), y);
    return mul_or_zero(y, sigmoid((square(z) * (kScale * 0.044715) + kScale) * z));
  });
  return detail::as_composite({"gelu_tanh"}, result, {x});
}

Tensor gelu_sigmoid(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, sigmoid(y * 1.702)); });
}

Tensor swish(const Tensor& x) { return silu(x); }

Tensor mish(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, tanh(softplus(y))); });
}

Tensor lisht(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return y * tanh(y); });
}

Tensor tanhshrink(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return where(abs(y) < 1, shrink_series(y) / cosh(y), y - tanh(y)); });
}

Tensor softsign(const Tensor& x) {
  detail::refuse_complex("softsign", x.dtype());
  // The slope of the quotient would cancel in the tails.
  return rounded_once(x, [](const Tensor& y) {
    const Tensor divisor = 1 + abs(y);
    return where(divisor > 2, copysign(1, detail::without_gradient(y)) * (1 - 1 / divisor), y / divisor);
  });
}

Tensor logsigmoid(const Tensor& x) { return -softplus(-detail::as_floating(x)); }

Tensor logcosh(const Tensor& x) {
  // Near 0 the second form would cancel, and cosh(x) - 1 = 2 sinh(x / 2)^2.
  return rounded_once(x, [](const Tensor& y) {
    return where(abs(y) < 1, log1p(2 * square(sinh(y * 0.5))), logaddexp(y, -y) - std::numbers::ln2);
  });
}

Tensor hardtanh(const Tensor& x) { return hardtanh(x, -1, 1); }

Tensor hardtanh(const Tensor& x, double low, double high) {
  if (!(low <= high)) detail::fail("hardtanh: the low bound {} must not exceed the high one, {}.", low, high);
  const Tensor result = where(x <= low, low, where(x >= high, high, x));
  return detail::as_composite({"hardtanh"}, result, {x, full({}, low, result.dtype()), full({}, high, result.dtype())});
}

Tensor relu6(const Tensor& x) { return hardtanh(x, 0, 6); }

Tensor hardsigmoid(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return relu6(y + 3) / 6; });
}

Tensor hardswish(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, hardsigmoid(y)); });
}

Tensor softshrink(const Tensor& x) { return softshrink(x, 0.5); }

Tensor softshrink(const Tensor& x, double lambda) {
  if (!(lambda >= 0)) detail::fail("softshrink: lambda is {}, but must not be negative.", lambda);
  if (lambda == 0) return detail::without_tie(detail::as_floating(x));
  return rounded_once(x, [&](const Tensor& y) { return relu(y - lambda) - relu(-lambda - y); });
}

Tensor glu(const Tensor& x) { return glu(x, -1); }

Tensor glu(const Tensor& x, std::int64_t axis) {
  if (x.shape()[detail::resolve_axis("glu", axis, x.shape())] % 2 != 0) {
    detail::fail("glu: axis {} of the shape {} must have an even size.", axis, x.shape());
  }
  return rounded_once(x, [&](const Tensor& y) {
    const auto [value, gate] = multigate<2>(y, axis);
    return value * sigmoid(gate);
  });
}

Tensor softmax(const Tensor& x) { return softmax(x, -1); }
Tensor softmax(const Tensor& x, std::int64_t axis) {
  const Tensor result = rounded_once(x, [&](const Tensor& y) {
    const detail::Exponentials parts = exponentials("softmax", y, axis);
    // The total is 0 for a row of -inf, which must make no NaN.
    return parts.terms * (1 / where(parts.total == 0, 1, parts.total));
  });
  return detail::as_composite({"softmax", x.rank() > 0 ? detail::resolve_axes("softmax", axis, x.shape()) : 0}, result,
                              {x});
}

Tensor log_softmax(const Tensor& x) { return log_softmax(x, -1); }
Tensor log_softmax(const Tensor& x, std::int64_t axis) {
  const Tensor result = rounded_once(x, [&](const Tensor& y) {
    const detail::Exponentials parts = exponentials("log_softmax", y, axis);
    return parts.shifted - where(parts.total == 0, 0, parts.log_total());
  });
  return detail::as_composite({"log_softmax", x.rank() > 0 ? detail::resolve_axes("log_softmax", axis, x.shape()) : 0},
                              result, {x});
}

}  // namespace weft
