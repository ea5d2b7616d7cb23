#pragma once

// What a typed tensor holds, whatever its sizes.

#include "weft/transform/tape.hpp"
#include "weft/typed/sizes.hpp"

namespace weft::detail {

/// A Variable is a variable of the tape, or a result of some. As a leaf of a tree it shows the same values off the
/// tape, so that `jit` runs its compiled plan, and an optimiser's steps keep no graph. A leaf that is put back in its
/// place starts afresh, as a new variable.
class TypedValue {
 public:
  TypedValue() = default;

  static TypedValue empty_variable();
  static TypedValue constant(Tensor x);
  static TypedValue variable(const Tensor& x);
  static TypedValue result(Tensor x, std::uint64_t last_cut);

  const Tensor& tensor() const { return tensor_; }
  /// When the last of its ancestors lost its place on the tape, as the result of a jitted function does; or 0.
  std::uint64_t last_cut() const { return last_cut_; }

  Tensor leaf() const;
  /// `leaf`, for a walk that may compute from it. Whatever is put back after this counts as younger.
  Tensor read_leaf() const;
  /// Takes `after`, unless that is still `before`, which `leaf` gave.
  void replace_leaf(const Tensor& before, const Tensor& after);

  /// The gradient of this variable in a backward pass from `result`.
  Tensor gradient(const Gradients& found, const TypedValue& result) const;

 private:
  enum class Role : std::uint8_t { constant, variable, result };

  void start_on_tape();

  Tensor tensor_;
  Tensor leaf_;  // only of a variable
  Role role_ = Role::constant;
  std::uint64_t birth_ = 0;
  std::uint64_t last_cut_ = 0;
  std::int64_t family_ = 0;  // shared with the variables that trees put in its place
};

/// Throws unless `x` has a shape that `sizes` allow.
const Tensor& require_sizes(const Tensor& x, const Sizes& sizes);

}  // namespace weft::detail
