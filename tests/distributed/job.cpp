// A training run for endings.sh, in which one rank goes at step 23.
//
// Usage: weft_distributed_job CHECKPOINT finish|resume|kill|kill_first|exit|throw|host

#include <mpi.h>

#include <csignal>
#include <filesystem>
#include <iostream>

#include "distributed/problem.hpp"

using namespace weft;

namespace {

int train(const std::string& checkpoint, const std::string& ending) {
  const distributed::World world;
  const test::Problem problem;
  Trainer trainer = problem.trainer(optim::Chain{distributed::Average{world}, optim::Adam{}});
  int steps_here = 0;
  const auto go = [&](const StepResult& /*result*/) {
    ++steps_here;
    if (trainer.steps() != 23 || world.rank() != (ending == "kill_first" ? 0 : 1)) return;
    if (ending.starts_with("kill")) std::raise(SIGKILL);
    if (ending == "throw") throw std::runtime_error("the disk is on fire");
    if (ending == "host") MPI_Finalize();
    if (ending == "exit" || ending == "host") std::exit(0);
  };
  fit(trainer, problem.data,
      {.epochs = 6,
       .batch_size = 8,
       .shuffle = random::key(3),
       .on_step = go,
       .checkpoint = checkpoint,
       .checkpoint_steps = 5});

  const std::string expected = std::filesystem::path(checkpoint).replace_filename("expected.safetensors");
  if (ending == "finish") io::save(expected, trainer.params());
  if (ending != "resume") return 0;
  const auto same = test::trees_close(trainer.params(), io::load(expected, trainer.params()), 1e-10);
  std::cout << steps_here << " steps. " << same.message() << '\n';
  return same && trainer.steps() - steps_here == 20 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  if (std::string(argv[2]) == "host") MPI_Init(&argc, &argv);
  return train(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
