// Weft's side of the work-precision table. For each equation, tolerance and quantity, it prints the microseconds that a
// call takes under `jit`, and then the results. ode.py has the same equations.

#include <fmt/ranges.h>

#include <chrono>

#include "weft/weft.hpp"

namespace {

using namespace weft;
using In = const Tensor&;

struct Equation {
  const char* name;
  Tensor (*slope)(In t, In y, In p);
  Tensor start;
  Tensor parameters;
};

Tensor forced(In t, In y, In p) { return -0.01 * y + p * sin(5 * t); }

Tensor lotka_volterra(In /*t*/, In y, In p) {
  return stack({p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]});
}

Tensor network(In /*t*/, In y, In p) { return matmul(tanh(matmul(y, p[0])), transpose(p[1])) / 4; }

double microseconds(const auto& call) {
  using Clock = std::chrono::steady_clock;
  auto least = Clock::duration::max();
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    const auto start = Clock::now();
    call();
    least = std::min(least, Clock::now() - start);
  }
  return std::chrono::duration<double, std::micro>(least).count();
}

}  // namespace

int main() {
  set_num_threads(1);
  const auto waves = [](const Shape& shape) {
    return reshape(sin(square(arange(shape.elements(), DType::f64))), shape);
  };
  const Tensor times = linspace(0, 10, 11, DType::f64);
  for (const Equation& equation :
       {Equation{"forced", forced, scalar(1.0), scalar(0.0)},
        Equation{"lotka_volterra", lotka_volterra, ones({2}, DType::f64), tensor({1.5, 1.0, 1.0, 3.0})},
        Equation{"network", network, waves({16, 4}), waves({2, 4, 32})}}) {
    for (const double tolerance : {1e-4, 1e-6, 1e-8, 1e-10}) {
      const auto loss = [&](In p) {
        const auto f = [&](In t, In y) { return equation.slope(t, y, p); };
        return sum(square(ode::solve(f, equation.start, times, {.rtol = tolerance, .atol = tolerance})));
      };
      const auto report = [&](const char* quantity, const auto& f) {
        const std::vector results = f(equation.parameters).template to_vector<double>();
        const double time = microseconds([&] { return f(equation.parameters); });
        fmt::print("{} {} {} {} {}\n", equation.name, tolerance, quantity, time, fmt::join(results, " "));
      };
      report("value", jit(loss));
      report("gradient", jit(grad(loss)));
      report("tangent", jit([&](In p) { return jvp(loss, p, ones_like(p)).second; }));
    }
  }
}
