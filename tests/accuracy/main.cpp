// Prints the tables of docs/reference/accuracy.md: each maths function's largest error on this CPU.

#include <iomanip>
#include <iostream>

#include "backend/cpu/runtime/isa.hpp"
#include "support/complex_accuracy.hpp"

namespace {

using namespace weft;

constexpr std::int64_t kPointsPerDistribution = 50'000;

double largest_over_instruction_sets(const std::function<test::ErrorMeter::Worst()>& measure) {
  double largest = 0;
  for (const std::string& name : detail::cpu::instruction_sets()) {
    const detail::cpu::InstructionSetOverride chosen(name);
    largest = std::max(largest, measure().ulps);
  }
  return largest;
}

double largest_error(const test::MathCase& math, const test::Arguments& arguments) {
  const test::ErrorMeter meter(math, arguments);
  return largest_over_instruction_sets([&] { return meter.eager(); });
}

double largest_error(const test::ComplexCase& math, DType dtype) {
  return largest_over_instruction_sets([&] { return test::measure(math, dtype, kPointsPerDistribution / 5); });
}

}  // namespace

int main() {
  const test::Arguments singles = test::whole_range(DType::f32, kPointsPerDistribution);
  const test::Arguments doubles = test::whole_range(DType::f64, kPointsPerDistribution);
  std::cout << singles.x.size() << " points, under";
  for (const std::string& name : detail::cpu::instruction_sets()) std::cout << ' ' << name;
  std::cout << "\n\n| Function | float32 | float64 |\n|---|---|---|\n" << std::fixed << std::setprecision(2);
  for (const test::MathCase& math : test::math_cases()) {
    std::cout << "| `" << math << "` | " << largest_error(math, singles) << " | " << largest_error(math, doubles)
              << " |\n";
  }
  std::cout << "\n| Function | complex64 | complex128 |\n|---|---|---|\n";
  for (const test::ComplexCase& math : test::complex_cases()) {
    std::cout << "| `" << math << "` | " << largest_error(math, DType::c64) << " | " << largest_error(math, DType::c128)
              << " |\n";
  }
}
