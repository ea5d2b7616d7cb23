#include "optim/number.hpp"

#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

Tensor detail::as_step(const Operand& step) {
  const Tensor given = step.tensor() != nullptr ? *step.tensor() : scalar(step.number());
  return given.to(widest_float(given.device()));
}

namespace detail {

namespace {

thread_local SharedArithmetic* shared_arithmetic = nullptr;

/// A C++ number becomes a new tensor each time, so those count by value.
bool is_same_operand(const Tensor& a, const Tensor& b) {
  const Node& first = node_of(a);
  const Node& second = node_of(b);
  const auto is_number = [](const Node& node) {
    return node.has_data() && node.value.is_filled_for_good() && node.scopes.empty();
  };
  return &first == &second ||
         (is_number(first) && is_number(second) && a.spec() == b.spec() && first.value.first() == second.value.first());
}

}  // namespace

SharedArithmetic::SharedArithmetic() : outer_(std::exchange(shared_arithmetic, this)) {}
SharedArithmetic::~SharedArithmetic() { shared_arithmetic = outer_; }

Tensor SharedArithmetic::once(std::intptr_t function, const Tensor& a, const Tensor& b,
                              const std::function<Tensor()>& compute) {
  // Past this many, the sums differ from leaf to leaf, and searching them would itself take quadratic time.
  constexpr std::size_t kMostKnown = 128;
  if (shared_arithmetic == nullptr) return compute();
  std::vector<Known>& known = shared_arithmetic->known_;
  for (const auto& [earlier, operands, result] : known) {
    if (earlier == function && is_same_operand(operands[0], a) && is_same_operand(operands[1], b)) return result;
  }
  Tensor result = compute();
  if (known.size() < kMostKnown) known.push_back({function, {a, b}, result});
  return result;
}

}  // namespace detail

namespace optim {

using detail::SharedArithmetic;

Number Number::unary(Tensor (*f)(const Tensor&), const Number& x) {
  const Tensor values = x.values();
  return {SharedArithmetic::once(reinterpret_cast<std::intptr_t>(f), values, values, [&] { return of(f, x).values_; }),
          x.leaf_};
}

Number Number::binary(Tensor (*f)(const Operand&, const Operand&), const Number& a, const Number& b) {
  const auto compute = [&] { return of(f, a, b).values_; };
  return {SharedArithmetic::once(reinterpret_cast<std::intptr_t>(f), a.values(), b.values(), compute),
          std::max(a.leaf_, b.leaf_)};
}

Tensor Number::complement_of_power(const Operand& base, const Operand& exponent) {
  const Tensor value = -expm1(*exponent.tensor() * log(*base.tensor()));
  // The logarithm has no derivative at 0, where the power has.
  return detail::is_recorded(value) ? detail::refined(1 - weft::pow(base, exponent), value) : value;
}

Number::Number(const Tensor& value) : leaf_(kShared) {
  if (value.rank() != 0 || is_complex(value.dtype())) {
    detail::fail("optim: a hyperparameter must be one real number, of shape [], but this is {}.", value.spec());
  }
  values_ = value.to(dtype_beside({value}));
}

Tensor Number::constant(double value) { return scalar(value); }

DType Number::dtype_beside(std::initializer_list<Tensor> values) {
  const auto lacks_it = [](const Tensor& x) { return detail::widest_float(x.device()) != DType::f64; };
  return std::ranges::any_of(values, lacks_it) ? DType::f32 : DType::f64;
}

Tensor Number::at(const Operand& step) const {
  if (schedule_) return Number((*schedule_)(detail::as_step(step))).values_;
  return leaf_ == kShared ? values_ : values_[leaf_];
}

Tensor Number::values_like(const Tensor& x) const {
  const Tensor all = values();
  const DType dtype = is_inexact(x.dtype()) ? real_dtype(x.dtype()) : dtype_beside({x});
  return SharedArithmetic::once(static_cast<std::intptr_t>(dtype), all, all, [&] { return all.to(dtype); });
}

Tensor Number::like(const Tensor& x) const { return leaf_ == kShared ? values_like(x) : values_like(x)[leaf_]; }

Tensor Number::beside(const Tensor& x) const {
  return leaf_ == kShared || x.rank() == 0 ? like(x) : slice(values_like(x), 0, leaf_, leaf_ + 1);
}

void Number::require(std::string_view what, bool (*holds)(double)) const {
  const Tensor first = tensor();
  if (!detail::node_of(first).has_data() || holds(first.item<double>())) return;
  detail::fail("{} {} {}, but must be {}.", name_.empty() ? "optim: a hyperparameter" : name_,
               schedule_ ? "starts at" : "is", first.item<double>(), what);
}

void Number::require_non_negative() const {
  require("finite and not negative", [](double x) { return std::isfinite(x) && x >= 0; });
}

void Number::require_fraction() const {
  require("in [0, 1)", [](double x) { return x >= 0 && x < 1; });
}

}  // namespace optim

}  // namespace weft
