// Weft's side of check.py. It trains on mapped files, and goes on where an earlier run of that name was killed.
//
// Usage: weft_large_data FOLDER NAME

#include "weft/weft.hpp"

int main(int argc, char** argv) {
  using namespace weft;
  if (argc != 3) return 2;
  const std::string folder = argv[1], run = folder + "/" + argv[2];
  const Tree data{{"x", io::map(folder + "/x.npy")}, {"y", io::map(folder + "/y.npy")}};
  const nn::Chain model{nn::Dense(data.at("x").size(1), 32, relu), nn::Dense(32, 1)};
  const auto [params, state] = nn::setup(random::key(0), model);
  Trainer trainer(model, params, state, optim::Adam(), nn::mse);
  fit(trainer, data,
      {.epochs = 2,
       .batch_size = 256,
       .shuffle = random::key(1),
       .checkpoint = run + ".ckpt",
       .checkpoint_steps = 1000,
       .log_folder = run});
  io::save(run + ".npz", trainer.params());
}
