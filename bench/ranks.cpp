// Times the transformer on several ranks of one thread each, with the workload's batch on every rank. Three set-ups
// take turns: rank 0 alone, all ranks training together, and all training apart, which shows what the machine allows.
//
// Usage: mpirun -n 2 weft_bench_ranks DATA

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>

#include <weft/distributed.hpp>

#include "workloads.hpp"

using namespace weft;

int main(int argc, char** argv) try {
  constexpr int kSteps = 4;
  const distributed::World world;
  set_num_threads(1);
  const Tree exported = io::load(std::string(argc > 1 ? argv[1] : "build/bench/data") + "/transformer.safetensors");
  const Tensor x = exported.at("data.tokens"), y = exported.at("data.next");
  const auto trainer = [&](const optim::Rule& rule) {
    return Trainer(bench::transformer_model(), exported["param"], {}, rule, nn::cross_entropy);
  };
  Trainer apart = trainer(bench::adam());
  Trainer together = trainer(optim::Chain{distributed::Average{world}, bench::adam()});

  // The ranks have the same batch, so the mean of their gradients is each one's own.
  double expected = 0, loss = 0;
  for (int step = 0; step < 10; ++step) {
    expected = apart.step(x, y).item<double>();
    loss = together.step(x, y).item<double>();
  }

  // That of the slowest rank. One that waits in MPI spins, so an idle rank sleeps for longer than the turn.
  const auto step_seconds = [&](Trainer& chosen, double idle_seconds = 0) {
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < kSteps && idle_seconds == 0; ++step) chosen.step(x, y);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::this_thread::sleep_for(std::chrono::duration<double>(idle_seconds));
    return world.reduce(scalar(time.count() / kSteps), distributed::Reduction::max).item<double>();
  };
  std::array<std::array<double, 41>, 3> rounds{};
  for (std::size_t round = 0; round < rounds[0].size(); ++round) {
    rounds[1][round] = step_seconds(together);
    rounds[2][round] = step_seconds(apart);
    rounds[0][round] = step_seconds(apart, world.rank() == 0 ? 0 : 1.2 * kSteps * rounds[2][round]);
  }
  if (world.rank() != 0) return 0;

  for (auto& seconds : rounds) std::ranges::sort(seconds);
  const auto median = [&](int which) { return rounds[which][rounds[which].size() / 2]; };
  fmt::print("one rank            {:6.2f} ms a step\n", 1e3 * median(0));
  for (const int which : {1, 2}) {
    fmt::print("{} ranks {:<11} {:6.2f} ms a step, {:.2f}x the samples a second\n", world.size(),
               which == 1 ? "together" : "apart", 1e3 * median(which), world.size() * median(0) / median(which));
  }
  fmt::print("{} parameters. The loss at step 10 is {:.7g}, and {:.7g} on one rank\n",
             destructure(exported["param"]).first.size(), loss, expected);
  return std::abs(loss - expected) < 1e-3 * expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
