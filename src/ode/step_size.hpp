#pragma once

// Chooses the sizes of adaptive steps, as in section II.4 of Hairer, Norsett and Wanner's "Solving Ordinary
// Differential Equations I". Its results are constants to derivatives.

#include "ode/runge_kutta.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

/// The step to try next.
struct StepSize {
  Tensor length;
  /// How many steps in a row have missed the tolerance although they could not be shorter.
  Tensor misses;
  WEFT_FIELDS(length, misses)

  static StepSize of(const Tensor& length);
  Tensor is_stuck() const;
};

class StepSizer {
 public:
  /// Checks the options, for a solve that starts at `t` and covers the signed `span`.
  StepSizer(const ode::SolveOptions& options, const VectorField& f, const Tensor& t, const Tensor& span,
            const Leaves& y, const Leaves& slope);

  /// The size of `error` beside the tolerance, on a step from `y` to `end`. It is not finite if one of them is not.
  Tensor block_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const;
  /// The largest of that over the blocks of the field's state.
  Tensor error_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const;

  StepSize first() const { return StepSize::of(first_); }
  /// (whether to accept a step that was tried with `size`, the next size). A jump in the slope cannot be placed more
  /// exactly than the time is, so a step across it that cannot be shorter is accepted.
  std::pair<Tensor, StepSize> judge(const StepSize& size, const Tensor& from, const Tensor& to,
                                    const Tensor& ratio) const;

  /// The longest step that may follow one of `length`, if a derivative `size` that has this `error` is to keep some
  /// digits although it is below `atol`. This only holds growth back, and never below `cautious_length`, since such a
  /// derivative may be all rounding.
  Tensor keeping_digits(const Tensor& length, const Leaves& error, const Leaves& size) const;
  /// It is unlikely to span a period of a forcing.
  Tensor cautious_length() const { return span_ * (1.0 / 256); }

  /// Below this, the times of a step's stages cannot be told apart.
  static Tensor smallest(const Tensor& t);

 private:
  ode::SolveOptions options_;
  std::size_t blocks_;
  Tensor span_, first_, largest_;
};

}  // namespace weft::detail
