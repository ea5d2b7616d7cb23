#include "weft/transform/check_grads.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "ops/rules.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/random.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

namespace {

bool has_derivative(const Tensor& x) { return is_differentiable(x.dtype()); }

/// Every real number that can have a derivative. A complex one counts as two.
std::vector<double> numbers_of(const Leaves& leaves) {
  std::vector<double> numbers;
  for (const Tensor& leaf : leaves) {
    if (has_derivative(leaf)) numbers = join(std::move(numbers), real(leaf).to_vector<double>());
    if (is_complex(leaf.dtype())) numbers = join(std::move(numbers), imag(leaf).to_vector<double>());
  }
  return numbers;
}

/// An inner product, and the root of the sum of its terms' squares, which is how large it is when nothing cancels.
std::pair<double, double> inner_product(const std::vector<double>& a, const std::vector<double>& b) {
  double total = 0;
  double squares = 0;
  for (std::size_t index = 0; index < a.size(); ++index) {
    total += a[index] * b[index];
    squares += std::pow(a[index] * b[index], 2);
  }
  return {total, std::sqrt(squares)};
}

class Checker {
 public:
  Checker(const Leaves& x, const CheckOptions& options, double usual)
      : x_(x),
        options_(options),
        step_(options.step.value_or(usual)),
        tolerance_(options.tolerance.value_or(usual)),
        key_(random::key(options.seed)) {}

  /// `f` is a derivative of the order before `order`, by the modes in `modes`.
  void check(const FlatFunction& f, int order, const std::string& modes) {
    if (order > options_.order) return;
    const Leaves direction = random_like(x_);
    const std::vector<double> expected = central_difference(f, direction);
    const auto after = [&](std::string_view mode) {
      return fmt::format("{}{}{}", mode, order > 1 ? " over " : "", modes);
    };

    if (options_.forward) {
      const auto pushed = [&](const Leaves& at) { return weft::jvp(std::cref(f), at, direction).second; };
      const std::vector<double> found = numbers_of(pushed(x_));
      for (std::size_t index = 0; index < found.size(); ++index) {
        compare(found[index], expected[index], std::abs(expected[index]), order, after("forward"));
      }
      check(pushed, order + 1, after("forward"));
    }
    if (options_.reverse) {
      const Leaves cotangent = random_like(f(x_));
      const auto pulled = [&](const Leaves& at) { return weft::vjp(std::cref(f), at).second(cotangent); };
      const auto [wanted, size] = inner_product(expected, numbers_of(cotangent));
      compare(inner_product(numbers_of(pulled(x_)), numbers_of(direction)).first, wanted, size, order,
              after("reverse"));
      check(pulled, order + 1, after("reverse"));
    }
  }

 private:
  /// From 1/2 to 3/2 in size, so that no element hides behind a small factor.
  Tensor draw(const Shape& shape) {
    const Tensor fractions = random::uniform(random::fold_in(key_, draw_count_++), shape, DType::f64);
    return fractions * 2 + where(fractions < 0.5, -1.5, -0.5);
  }

  Leaves random_like(Leaves leaves) {
    for (Tensor& leaf : leaves) {
      Tensor values = draw(leaf.shape());
      if (is_complex(leaf.dtype())) values = make_complex(values, draw(leaf.shape()));
      leaf = has_derivative(leaf) ? values.to(leaf.dtype()).to(leaf.device()) : zeros_like(leaf);
    }
    return leaves;
  }

  std::vector<double> central_difference(const FlatFunction& f, const Leaves& direction) const {
    const auto at = [&](double distance) {
      Leaves moved = x_;
      for (std::size_t index = 0; index < moved.size(); ++index) {
        if (has_derivative(moved[index])) moved[index] += direction[index] * distance;
      }
      return numbers_of(f(moved));
    };
    std::vector<double> slopes = at(step_);
    const std::vector<double> behind = at(-step_);
    for (std::size_t index = 0; index < slopes.size(); ++index) {
      slopes[index] = (slopes[index] - behind[index]) / (2 * step_);
    }
    return slopes;
  }

  void compare(double found, double expected, double size, int order, std::string_view modes) const {
    if (std::abs(found - expected) <= tolerance_ * std::max(size, 1.0)) return;
    fail(
        "check_grads: a derivative of order {}, in {} mode, is {:.8g}, but finite differences give {:.8g} (step {}, "
        "tolerance {}).",
        order, modes, found, expected, step_, tolerance_);
  }

  const Leaves& x_;
  const CheckOptions& options_;
  double step_;
  double tolerance_;
  Tensor key_;
  std::int64_t draw_count_ = 0;
};

}  // namespace

void check_flat_grads(const FlatFunction& f, const Leaves& x, const CheckOptions& options) {
  if (options.order < 1 || (!options.forward && !options.reverse)) {
    fail("check_grads: there is nothing to check. The order must be at least 1, and one mode must be on.");
  }
  if (std::ranges::none_of(x, has_derivative)) fail("check_grads: the argument has no floating tensor.");
  const auto is_precise = [](const Tensor& leaf) {
    return !has_derivative(leaf) || real_dtype(leaf.dtype()) == DType::f64;
  };
  const Leaves all = join(x, f(x));
  if (std::ranges::any_of(all, is_half, &Tensor::dtype) && !(options.step && options.tolerance)) {
    fail("check_grads: half types are too coarse for finite differences. Use float64, or give a step and a tolerance.");
  }
  Checker(x, options, std::ranges::all_of(all, is_precise) ? 1e-5 : 1e-2).check(f, 1, "");
}

}  // namespace weft::detail
