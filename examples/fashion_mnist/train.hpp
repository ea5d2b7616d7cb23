#pragma once

#include <cstdint>
#include <string>
#include <weft/core/device.hpp>

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string out = "fashion_mnist.safetensors";
  weft::Device device;
  int epochs = 10;
  std::uint64_t seed = 0;
};

/// Trains a classifier, prints how it fares, and saves its weights.
void train(const Settings& settings);
