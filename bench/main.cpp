// Weft's side of the benchmark. compare.py drives it with --serve; run alone, it suits a profiler.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

#include "fma_peak.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

struct Sample {
  double seconds;
  double loss;  // of the last step
};

/// A workload in training, from its exported parameters and batch.
class Training {
 public:
  Training(const std::filesystem::path& folder, const std::string& name, weft::Device device) : device_(device) {
    const auto workload = std::ranges::find(workloads(), name, &Workload::name);
    if (workload == workloads().end()) throw weft::Error(fmt::format("There is no workload '{}'. See --list.", name));
    const weft::Tree exported = weft::to_device(weft::io::load(folder / (name + ".safetensors")), device);
    step_ = workload->start(exported["param"], exported["data"]);
  }

  Sample run(std::int64_t steps) {
    weft::synchronize(device_);
    const auto start = std::chrono::steady_clock::now();
    weft::Tensor loss = weft::scalar(0.0);
    for (std::int64_t step = 0; step < steps; ++step) loss = step_();
    weft::synchronize(device_);
    const auto last = loss.item<double>();
    return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), last};
  }

 private:
  weft::Device device_;
  Step step_;
};

/// Answers the requests described in worker.py. The process holds one workload, so it ignores their names.
void serve(Training& training) {
  std::string name;
  for (std::int64_t steps = 0; std::cin >> name >> steps;) {
    const Sample sample = training.run(steps);
    std::cout << fmt::format("{} {}", sample.seconds, sample.loss) << '\n' << std::flush;
  }
}

void report(Training& training, double seconds, bool by_kernel) {
  const Sample first = training.run(1);
  fmt::print("first step  {:.2f} ms\nloss 1      {:.7g}\n", first.seconds * 1e3, first.loss);
  const Sample next = training.run(9);
  fmt::print("loss 10     {:.7g}\n", next.loss);

  constexpr double kSampleSeconds = 0.02;
  const auto steps = 1 + static_cast<std::int64_t>(kSampleSeconds / (next.seconds / 9));
  std::vector<double> step_us;
  for (double spent = 0; spent < seconds;) {
    const Sample sample = training.run(steps);
    spent += sample.seconds;
    step_us.push_back(sample.seconds / static_cast<double>(steps) * 1e6);
  }
  std::ranges::sort(step_us);
  fmt::print("step        {:.2f} us (median), {:.2f} us (best)\n", step_us[step_us.size() / 2], step_us.front());
  if (by_kernel) std::cout << weft::profile([&] { training.run(10 * steps); });
}

int run(int argc, char** argv) {
  std::string name;
  std::string folder = "build/bench/data";
  std::string device = "cpu";
  int threads = 1;
  double seconds = 1;
  bool serving = false;
  bool by_kernel = false;
  bool list = false;
  bool peak = false;
  bool describe = false;

  CLI::App app("Times Weft on one of the benchmark's workloads.");
  app.add_option("--data", folder, "The folder of exported workloads, which compare.py writes")->capture_default_str();
  app.add_option("--device", device, "cpu, cuda or opencl")->capture_default_str();
  app.add_option("--threads", threads, "CPU threads")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_option("--seconds", seconds, "How long to train")->check(CLI::PositiveNumber)->capture_default_str();
  app.add_flag("--serve", serving, "Take steps as standard input asks");
  app.add_flag("--profile", by_kernel, "Also print the time of each kernel");
  auto* task = app.add_option_group("Task")->require_option(1);
  task->add_option("workload", name, "The workload to train");
  task->add_flag("--list", list, "Print the workloads' names");
  task->add_flag("--peak", peak, "Print the CPU's float32 FMA peak, in operations per second");
  task->add_flag("--describe", describe, "Print the hardware behind the device");
  CLI11_PARSE(app, argc, argv);

  weft::set_num_threads(threads);
  if (list) {
    for (const Workload& workload : workloads()) fmt::print("{}\n", workload.name);
  } else if (peak) {
    fmt::print("{:.4g}\n", fma_peak(threads));
  } else if (describe) {
    fmt::print("{}\n", weft::describe(weft::Device::parse(device)));
  } else {
    Training training(folder, name, weft::Device::parse(device));
    serving ? serve(training) : report(training, seconds, by_kernel);
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
