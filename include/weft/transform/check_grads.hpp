#pragma once

#include "weft/transform/flat.hpp"

namespace weft {

struct CheckOptions {
  /// Every mix of the chosen modes is checked, up to this order.
  int order = 2;
  bool forward = true;
  bool reverse = true;
  /// The step of the central differences, and the error allowed, as a share of the derivative's size or of 1. They are
  /// both 1e-5 if every tensor is float64 or complex128, and otherwise 1e-2. Half types need both to be given.
  std::optional<double> step{};
  std::optional<double> tolerance{};
  /// Chooses the random directions.
  std::uint64_t seed = 0;
};

namespace detail {
void check_flat_grads(const FlatFunction& f, const Leaves& x, const CheckOptions& options);
}  // namespace detail

/// Compares the derivatives of `f` at the tree `x` with finite differences, along random directions. A mismatch throws
/// an error that names the order, the modes and both values.
template <class F = Tensor (*)(const Tensor&), class X>
void check_grads(F f, const X& x, const CheckOptions& options = {}) {
  const auto flat = [&](const detail::Leaves& leaves) {
    return detail::flatten(std::invoke(f, detail::unflatten(x, leaves)));
  };
  detail::check_flat_grads(std::cref(flat), detail::flatten(x), options);
}

}  // namespace weft
