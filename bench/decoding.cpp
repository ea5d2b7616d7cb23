// Times what a decoder's step is made of: a product with weights of each dtype, and attention to a partly filled cache.

#include <fmt/core.h>

#include "timing.hpp"

namespace {

using namespace weft;

Tensor normal(const Shape& shape) { return random::normal(random::key(0), shape); }

void time_products(std::int64_t n) {
  const std::vector<float> x = normal({n}).to_vector<float>();
  std::vector<float> y(n);
  const auto f = [](const Tensor& w, const Tensor& in) { return nn::linear(in, w); };
  std::vector<bench::Step> steps;
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    steps.emplace_back([&, compiled = compile(f, normal({n, n}).to(dtype), placeholder({1, n}))]() mutable {
      compiled.run({x}, {y}).check();
      return Tensor();
    });
  }
  const std::vector<double> seconds = bench::median_seconds_in_turns(steps);
  fmt::print("{0} by {0}: float32 {1:.0f} us, bfloat16 {2:.2f} of that, float16 {3:.2f}\n", n, seconds[0] * 1e6,
             seconds[1] / seconds[0], seconds[2] / seconds[0]);
}

void time_attention() {
  const auto step = [](const Tensor& keys, const Tensor& values, const Tensor& x, const Tensor& length) {
    const Tensor more_keys = dynamic_update_slice(keys, 1, length, slice(x, 0, 8, 10));
    const Tensor more_values = dynamic_update_slice(values, 1, length, slice(x, 0, 10, 12));
    const Tensor y =
        nn::scaled_dot_product_attention(slice(x, 0, 0, 8), more_keys, more_values, {.key_count = length + 1});
    return std::tuple{more_keys, more_values, y};
  };
  const Tensor cache = normal({2, 8192, 64}), token = normal({12, 1, 64});
  Executable compiled = compile(step, placeholder(cache.spec()), cache, token, placeholder({}, DType::i64));
  std::vector<float> keys = cache.to_vector<float>(), values = keys, x = token.to_vector<float>(), y(512);
  for (const std::int64_t length : {10, 1000, 8000}) {
    const bench::Step call = [&] {
      compiled.run({keys, values, x, {&length, 1}}, {keys, values, y}).check();
      return Tensor();
    };
    fmt::print("a cache of 8192 that holds {}: {:.0f} us\n", length, bench::median_seconds_in_turns({call})[0] * 1e6);
  }
}

}  // namespace

int main() {
  time_products(512);
  time_products(4096);
  time_attention();
}
