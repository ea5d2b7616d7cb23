#pragma once

#include <cmath>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test::ode_tests {

inline constexpr ode::SolveOptions kTight{.rtol = 1e-10, .atol = 1e-12};

inline Tensor decay(const Tensor& /*t*/, const Tensor& y) { return -y; }

/// Not linear, and not autonomous. From y(0) = 1 its solution is 1 / (2 - cos t).
inline Tensor riccati(const Tensor& t, const Tensor& y) { return -sin(t) * y * y; }
inline Tensor riccati_solution(const Tensor& t) { return 1 / (2 - cos(t)); }

inline double largest_error(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>(); }

/// `x`, by way of the host, which counts how often it is computed.
inline Tensor counted(const Tensor& x, int& count) {
  const auto copy = host_op(
      "count", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [&count](std::span<const Tensor> in, std::span<Output> out) {
        ++count;
        in[0].copy_to(out[0].span<double>());
      });
  return copy({stop_gradient(x)})[0];
}

/// Calls `check` with each method, as a function of (f, y0, times), set to be accurate to about 1e-9.
void for_each_method(const auto& check) {
  check([](const auto& f, const auto& y0, const Tensor& times) { return ode::solve(f, y0, times, kTight); });
  check([](const auto& f, const auto& y0, const Tensor& times) { return ode::rk4(f, y0, times, {.substeps = 200}); });
}

}  // namespace weft::test::ode_tests
