// Weft's side of scaling.py. It prints the best seconds of one task on one thread, and the most bytes that it held.
//
// Usage: weft_bench_scaling TASK SIZE

#include <fmt/core.h>

#include "timing.hpp"

namespace {

using namespace weft;

bench::Step attention(std::int64_t length, bool is_causal, bool wants_gradient) {
  const Tensor all = random::normal(random::key(0), {3, 1, 2, length, 32});
  const auto attend = [=](const std::vector<Tensor>& x) {
    return nn::scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = is_causal});
  };
  const auto slope = grad([=](const std::vector<Tensor>& x) { return sum(square(attend(x))); });
  const auto compiled =
      jit([=](const std::vector<Tensor>& x) { return wants_gradient ? slope(x) : std::vector{attend(x)}; });
  return [=] { return compiled(std::vector{all[0], all[1], all[2]})[0]; };
}

bench::Step embedding(std::int64_t rows, const optim::Rule& rule) {
  const nn::Chain model{nn::Embedding(rows, 32), nn::Dense(32, 1)};
  const auto [params, state] = nn::setup(random::key(0), model);
  const auto trainer = std::make_shared<Trainer>(model, params, state, rule, Loss(nn::mse));
  const Tensor batches = random::randint(random::key(1), {4096, 256}, 0, rows), targets = ones({256, 1});
  return [=] { return trainer->step(batches[trainer->steps() % batches.size(0)], targets); };
}

bench::Step task_named(std::string_view task, std::int64_t size) {
  if (task.starts_with("attention") || task.starts_with("causal"))
    return attention(size, task.starts_with("causal"), task.ends_with("gradient"));
  if (task == "descent") return embedding(size, optim::Descent());
  if (task == "lazy_adam") return embedding(size, optim::LazyAdam());
  if (task == "shuffle") return [=] { return data::batches(zeros({size}), 128, {.shuffle = random::key(0)})[0]; };
  const Tensor frame = random::randint(random::key(0), {1, 3, size, size * 16 / 9}, 0, 256).to(DType::u8);
  const nn::Interpolation mode = task == "resize_linear" ? nn::Interpolation::linear : nn::Interpolation::nearest;
  return [=] { return nn::upsample(frame, {.size = 224, .mode = mode}); };
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  set_num_threads(1);
  const bench::Step step = task_named(argv[1], std::stoll(argv[2]));
  reset_peak_memory();
  bench::seconds_per_step(step, 1);
  const int count = 1 + static_cast<int>(0.05 / bench::seconds_per_step(step, 1));
  double best = INFINITY;
  for (int round = 0; round < 3; ++round) best = std::min(best, bench::seconds_per_step(step, count));
  fmt::print("{} {}\n", best, memory_stats().peak_bytes);
}
