#pragma once

#include <functional>

#include "weft/ops/elementwise.hpp"
#include "weft/tree/traits.hpp"

namespace weft {

namespace detail {
struct NumberAccess;
using Schedule = std::function<Tensor(const Tensor&)>;
}  // namespace detail

namespace optim {

/// A hyperparameter: a C++ number, a tensor of shape [], or a schedule. A schedule is any function from the number of
/// updates made so far, a float64 tensor, to a value.
///
/// In a compiled step a Number is data, so changing it compiles nothing. Arithmetic among Numbers is in float64, and
/// is done once for all parameters. Beside a tensor, a Number takes that tensor's dtype.
class Number {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Number(T value) : Number(constant(static_cast<double>(value)), kShared) {}
  Number(const Tensor& value);
  template <class F>
    requires detail::GivesTensor<F, const Tensor&>
  Number(F schedule) : Number(0) {
    schedule_ = std::make_shared<const detail::Schedule>(std::move(schedule));
  }

  /// The value after `step` updates, as a float64 tensor of shape [].
  Tensor at(const Operand& step) const;
  /// The value now, or at the start of a schedule.
  Tensor tensor() const { return at(0); }
  double value() const { return tensor().item<double>(); }
  /// The value, in the dtype of `x`.
  Tensor like(const Tensor& x) const;

  /// An element-wise function of tensors, on Numbers.
  template <class F = Tensor (*)(const Tensor&), std::same_as<Number>... Rest>
  static Number of(F f, const Number& first, const Rest&... rest) {
    const DType dtype = dtype_beside({first.values(), rest.values()...});
    const Tensor values = f(first.values().to(dtype), rest.values().to(dtype)...);
    return Number(values.to(dtype), std::max({first.leaf_, rest.leaf_...}));
  }

  // For a rule's `check`. Each throws an error that names the rule, the field and the value.

  /// `what` completes "... must be". A value that is being traced passes.
  void require(std::string_view what, bool (*holds)(double)) const;
  /// Finite, too.
  void require_non_negative() const;
  /// In [0, 1).
  void require_fraction() const;

  friend Number operator+(const Number& a, const Number& b) { return binary(add, a, b); }
  friend Number operator-(const Number& a, const Number& b) { return binary(subtract, a, b); }
  friend Number operator*(const Number& a, const Number& b) { return binary(multiply, a, b); }
  friend Number operator/(const Number& a, const Number& b) { return binary(divide, a, b); }
  friend Number operator-(const Number& x) { return unary(negative, x); }
  friend Number pow(const Number& base, const Number& exponent) { return binary(&weft::pow, base, exponent); }
  friend Number sqrt(const Number& x) { return unary(weft::sqrt, x); }
  /// 1 - pow(base, exponent), for a base from 0 to 1 and a positive exponent. It is faster, and keeps more digits.
  friend Number one_minus_pow(const Number& base, const Number& exponent) {
    return binary(complement_of_power, base, exponent);
  }

  friend Tensor operator+(const Tensor& x, const Number& number) { return x + number.beside(x); }
  friend Tensor operator-(const Tensor& x, const Number& number) { return x - number.beside(x); }
  friend Tensor operator*(const Tensor& x, const Number& number) { return x * number.beside(x); }
  friend Tensor operator/(const Tensor& x, const Number& number) { return x / number.beside(x); }
  friend Tensor operator+(const Number& number, const Tensor& x) { return x + number; }
  friend Tensor operator-(const Number& number, const Tensor& x) { return number.beside(x) - x; }
  friend Tensor operator*(const Number& number, const Tensor& x) { return x * number; }
  friend Tensor operator/(const Number& number, const Tensor& x) { return number.beside(x) / x; }

 private:
  friend struct detail::NumberAccess;
  friend struct detail::TreeTraits<Number>;

  static constexpr std::int64_t kShared = -1;

  Number(Tensor values, std::int64_t leaf) : values_(std::move(values)), leaf_(leaf) {}

  // As `of`, but an update does each such sum once, and not again for every parameter.
  static Number unary(Tensor (*f)(const Tensor&), const Number& x);
  static Number binary(Tensor (*f)(const Operand&, const Operand&), const Number& a, const Number& b);

  static Tensor complement_of_power(const Operand& base, const Operand& exponent);

  /// All the values, in the dtype of `x`.
  Tensor values_like(const Tensor& x) const;
  /// As `like`, in whichever shape broadcasts with `x` in the fewest ops.
  Tensor beside(const Tensor& x) const;

  static Tensor constant(double value);
  /// float64, unless one of these is on a device that has none.
  static DType dtype_beside(std::initializer_list<Tensor> values);
  Tensor values() const { return schedule_ ? tensor() : values_; }

  /// One value, or one for each leaf of the model, of which this Number means that of `leaf_`.
  Tensor values_;
  std::int64_t leaf_;
  std::shared_ptr<const detail::Schedule> schedule_;
  std::string name_;
};

}  // namespace optim

template <>
struct detail::TreeTraits<optim::Number> {
  static void walk(auto& number, auto& visitor) {
    visitor.value(number.schedule_);
    visitor.leaf(number.values_);
  }
};

}  // namespace weft
