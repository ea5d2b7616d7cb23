// Prints the table of docs/accuracy.md: each maths function's largest error, over this CPU's instruction sets.

#include <iomanip>
#include <iostream>

#include "backend/cpu/isa.hpp"
#include "support/accuracy.hpp"

namespace {

using namespace weft;

constexpr std::int64_t kPointsPerDistribution = 50'000;

double largest_error(const test::MathCase& math, const test::Arguments& arguments) {
  const test::ErrorMeter meter(math, arguments);
  double largest = 0;
  for (const std::string& name : detail::cpu::instruction_sets()) {
    const detail::cpu::InstructionSetOverride chosen(name);
    largest = std::max(largest, meter.eager().ulps);
  }
  return largest;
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
}
