#pragma once

// The same eager work, written once for both libraries. Each case returns a number that both must agree on.

#include <functional>
#include <string>
#include <vector>

namespace bench {

struct EagerCase {
  std::string name;
  std::function<double(std::int64_t repeats)> run;
};

/// `Library` makes a vector from floats, differentiates a function, and reads a sum.
template <class Library>
std::vector<EagerCase> eager_cases() {
  const auto ramp = [](float start) {
    std::vector<float> values(16);
    for (float& value : values) value = start += 0.01F;
    return Library::vector(values);
  };
  const auto a = ramp(0.9F);
  const auto b = ramp(-0.1F);

  const auto add = [=](std::int64_t repeats) {
    auto sum = a;
    while (repeats-- > 0) sum = a + b;
    return Library::total(sum);
  };
  const auto chain = [=](std::int64_t repeats) {
    auto slope = a;
    while (repeats-- > 0) {
      slope = Library::gradient(a, [&](const auto& x) {
        auto y = x;
        for (int link = 0; link < 1000 / 4; ++link) y = tanh(y * x + b) * 0.9;
        return sum(y);
      });
    }
    return Library::total(slope);
  };
  return {{"add 16 floats", add}, {"1,000 ops, forward and backward", chain}};
}

std::vector<EagerCase> libtorch_cases();

}  // namespace bench
