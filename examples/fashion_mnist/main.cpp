#include <CLI/CLI.hpp>
#include <cstdio>

#include "train.hpp"

int main(int argc, char** argv) try {
  Settings settings;
  std::string device = "cpu";

  CLI::App app("Trains a 784-256-128-10 network on Fashion-MNIST.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", settings.data, "The folder with the four idx files, gzipped or plain");
  app.add_option("--out", settings.out, "Where to save the weights");
  app.add_option("--device", device, "cpu, cuda, cuda:1, opencl, ...");
  app.add_option("--epochs", settings.epochs, "Passes over the training images")->check(CLI::Range(0, 1'000'000));
  app.add_option("--seed", settings.seed, "Decides the first weights and the order of the images");
  CLI11_PARSE(app, argc, argv);
  settings.device = weft::Device::parse(device);

  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a log shows each epoch as it ends
  train(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
  return 1;
}
