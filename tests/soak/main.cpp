// Trains a tiny model as an untidy host would, and fails unless memory stays flat. Every cycle does the same work, with
// more signatures than any cache holds, so every cycle after the first few must end with the same memory.
//
// Usage: weft_soak STEPS

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>

#include <weft/weft.hpp>

using namespace weft;

namespace {

constexpr std::int64_t kBatchSizes = 70;   // a jit or a Trainer keeps 64
constexpr std::int64_t kEagerShapes = 32;  // for each batch size. A thread keeps 2,048
constexpr std::int64_t kStepsPerSize = 500;
constexpr std::int64_t kStepsPerCycle = kBatchSizes * kStepsPerSize;
constexpr std::int64_t kWarmUpCycles = 3;
/// For the allocator's changing gaps. Over ten million steps it is a tenth of a byte for each.
constexpr std::int64_t kResidentSlack = 1 << 20;

std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped >> resident)) throw Error("Could not read /proc/self/statm.");
  return resident * sysconf(_SC_PAGESIZE);
}

class Host {
 public:
  void run_cycle() {
    for (std::int64_t size = 1; size <= kBatchSizes; ++size) {
      const auto values =
          std::make_shared<std::vector<float>>(random::normal(random::key(size), {size, 3}).to_vector<float>());
      const Tensor x = view(values->data(), {size, 3}, values);
      const Tensor labels = argmax(x, 1);
      train(x, labels, kStepsPerSize - kStepsPerThread);
      // What the thread makes outlives it, and is freed here.
      kept_ = std::async(std::launch::async, [&] { return visit(x, labels); }).get();
      for (std::int64_t width = 2; width < 2 + kEagerShapes; ++width) sum(arange(size * 64 + width));
    }
  }

  std::int64_t steps() const { return trainer_.steps() + failures_; }
  void report() const {
    std::cout << steps() << " steps, of which " << failures_ << " failed; " << threads_ << " threads; "
              << trainer_.stats().traces << " compilations of the step\n";
  }

 private:
  static constexpr std::int64_t kStepsPerThread = 50;

  /// One step in 50 fails in a kernel, and the first while it is traced.
  void train(const Tensor& x, const Tensor& labels, std::int64_t count) {
    for (std::int64_t step = 0; step < count; ++step) {
      try {
        trainer_.step(step == 0 ? slice(x, 1, 0, 2) : x, step % 50 == 25 ? labels + 3 : labels);
      } catch (const Error&) {
        ++failures_;
        if (step == 0 || step % 50 == 25) continue;
        throw;
      }
    }
  }

  Tree visit(const Tensor& x, const Tensor& labels) {
    ++threads_;
    train(x, labels, kStepsPerThread);
    const Tree params = trainer_.params();
    const auto loss = [&](const Tree& at) { return nn::cross_entropy(model_(x, at, {}).first, labels); };
    return {{"params", params}, {"gradient", grad(loss)(params)}, {"scores", predict_(params, x)}};
  }

  nn::Chain model_{nn::Dense(3, 4, tanh), nn::Dense(4, 3)};
  Trainer trainer_{model_, nn::setup(random::key(0), model_).params, {}, optim::Adam{}, nn::cross_entropy};
  std::function<Tensor(const Tree&, const Tensor&)> predict_ =
      jit([model = model_](const Tree& params, const Tensor& x) { return softmax(model(x, params, {}).first); });
  Tree kept_;
  std::int64_t failures_ = 0;
  std::int64_t threads_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t steps = argc == 2 ? std::strtoll(argv[1], nullptr, 10) : 0;
  if (steps <= kWarmUpCycles * kStepsPerCycle) {
    std::cerr << "Usage: weft_soak STEPS, with more than the " << kWarmUpCycles * kStepsPerCycle << " that warm up.\n";
    return 2;
  }
  Host host;
  for (int cycle = 0; cycle < kWarmUpCycles; ++cycle) host.run_cycle();
  const MemoryStats warm = memory_stats();
  const std::int64_t warm_resident = resident_bytes();

  bool is_flat = true;
  MemoryStats now = warm;
  std::int64_t most_resident = warm_resident;
  while (is_flat && host.steps() < steps) {
    host.run_cycle();
    now = memory_stats();
    most_resident = std::max(most_resident, resident_bytes());
    is_flat = now.bytes_in_use == warm.bytes_in_use && now.bytes_cached == warm.bytes_cached &&
              most_resident <= warm_resident + kResidentSlack;
  }
  host.report();
  std::cout << "bytes after the warm-up, and now\n  in use: " << warm.bytes_in_use << ", " << now.bytes_in_use
            << "\n  cached: " << warm.bytes_cached << ", " << now.bytes_cached << "\n  peak: " << warm.peak_bytes
            << ", " << now.peak_bytes << "\n  resident, at most: " << warm_resident << ", " << most_resident << '\n'
            << (is_flat ? "Memory is flat.\n" : "Memory has grown.\n");
  return is_flat ? 0 : 1;
}
