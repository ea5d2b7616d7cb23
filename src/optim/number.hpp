#pragma once

#include "backend/backend.hpp"
#include "weft/optim/number.hpp"

namespace weft::detail {

struct NumberAccess {
  /// The value of `leaf`, in a vector that has one for every leaf.
  static optim::Number of_leaf(const Tensor& values, std::size_t leaf) {
    return {values.to(widest_float(values.device())), static_cast<std::int64_t>(leaf)};
  }

  static const std::shared_ptr<const Schedule>& schedule(const optim::Number& number) { return number.schedule_; }

  /// The same, under the name that its errors give.
  static optim::Number named(optim::Number number, std::string name) {
    number.name_ = std::move(name);
    return number;
  }
};

/// `step` as a tensor of the widest float.
Tensor as_step(const Operand& step);

}  // namespace weft::detail
