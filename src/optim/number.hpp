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

/// While one lives, this thread does each piece of arithmetic on Numbers once. A Number holds a vector with a value for
/// every leaf, so doing it again for each leaf would take quadratic time.
class SharedArithmetic {
 public:
  SharedArithmetic();
  SharedArithmetic(const SharedArithmetic&) = delete;
  SharedArithmetic& operator=(const SharedArithmetic&) = delete;
  ~SharedArithmetic();

  /// `compute()`, unless that has been called before for the same `function` and operands.
  static Tensor once(std::intptr_t function, const Tensor& a, const Tensor& b, const std::function<Tensor()>& compute);

 private:
  struct Known {
    std::intptr_t function;
    std::array<Tensor, 2> operands;
    Tensor result;
  };

  SharedArithmetic* outer_;
  std::vector<Known> known_;
};

/// `step` as a tensor of the widest float.
Tensor as_step(const Operand& step);

}  // namespace weft::detail
