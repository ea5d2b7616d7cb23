#include "optim/number.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"

namespace weft {

Tensor detail::as_step(const Operand& step) {
  const Tensor given = step.tensor() != nullptr ? *step.tensor() : scalar(step.number());
  return given.to(widest_float(given.device()));
}

namespace optim {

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

Tensor Number::like(const Tensor& x) const {
  const Tensor converted = values().to(is_inexact(x.dtype()) ? real_dtype(x.dtype()) : dtype_beside({x}));
  return leaf_ == kShared ? converted : converted[leaf_];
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
