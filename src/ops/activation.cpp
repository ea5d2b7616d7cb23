#include "weft/ops/activation.hpp"

#include <numbers>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft {

namespace {

using detail::rounded_once;

struct Exponentials {
  Tensor shifted;
  Tensor terms;
  Tensor total;  // 1 where every term is 0, so that a row of -inf makes no NaN
};

Exponentials exponentials(std::string_view caller, const Tensor& x, std::int64_t axis) {
  detail::resolve_axis(caller, axis, x.shape());
  detail::refuse_complex(caller, x.dtype());
  const Tensor shifted = x - detail::exponent_shift(x, axis);
  const Tensor terms = exp(shifted);
  const Tensor total = sum(terms, axis, {.keepdims = true});
  return {shifted, terms, where(total == 0, 1, total)};
}

}  // namespace

Tensor identity(const Tensor& x) { return detail::without_tie(x); }

Tensor relu(const Tensor& x) { return detail::apply(detail::Op::relu, x.shape(), x.dtype(), {x}); }

Tensor leaky_relu(const Tensor& x) { return leaky_relu(x, 0.01); }
Tensor leaky_relu(const Tensor& x, double slope) { return where(x > 0, x, mul_or_zero(x, slope)); }
Tensor elu(const Tensor& x) { return where(x > 0, x, expm1(x)); }

// The gates reach 0 at -inf, where a plain product would be NaN.
Tensor silu(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, sigmoid(y)); });
}

Tensor gelu(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return mul_or_zero(y, erfc(y * (-std::numbers::sqrt2 / 2)) * 0.5); });
}

Tensor gelu_tanh(const Tensor& x) {
  // (1 + tanh(u)) / 2 = sigmoid(2 u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
  static constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return rounded_once(
      x, [](const Tensor& y) { return mul_or_zero(y, sigmoid((square(y) * (kScale * 0.044715) + kScale) * y)); });
}

Tensor softmax(const Tensor& x) { return softmax(x, -1); }
Tensor softmax(const Tensor& x, std::int64_t axis) {
  return rounded_once(x, [&](const Tensor& y) {
    const Exponentials parts = exponentials("softmax", y, axis);
    return parts.terms * (1 / parts.total);
  });
}

Tensor log_softmax(const Tensor& x) { return log_softmax(x, -1); }
Tensor log_softmax(const Tensor& x, std::int64_t axis) {
  return rounded_once(x, [&](const Tensor& y) {
    const Exponentials parts = exponentials("log_softmax", y, axis);
    return parts.shifted - log(parts.total);
  });
}

}  // namespace weft
