#pragma once
// What these examples share. Each takes [DEVICE [DATA]] on its command line, and fails unless it reaches its result.

#include <iostream>
#include <weft/weft.hpp>

struct Arguments {
  weft::Device device;
  std::string data;
};

inline constexpr const char* kFashionMnist = "/usr/share/datasets/fashion-mnist";

/// Runs `example`, which says whether it reached its result, and gives the exit status.
inline int run(int argc, char** argv, bool (*example)(const Arguments&), const char* usual_data = "") try {
  return example({weft::Device::parse(argc > 1 ? argv[1] : "cpu"), argc > 2 ? argv[2] : usual_data}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\nUsage: " << argv[0] << " [DEVICE [DATA]]\n";
  return 2;
}

inline void print(const weft::Epoch& epoch) { std::cout << epoch << '\n' << std::flush; }

/// An objective for batches (inputs, labels), with the accuracy as a statistic.
inline auto classify(const weft::nn::Layer& model, const weft::Tree& params, const weft::Tree& state,
                     const weft::Tree& batch) {
  const auto [logits, next] = model(batch.at("x"), params, state);
  const weft::Tensor accuracy = mean(argmax(logits, -1) == batch.at("y"));
  return std::tuple{weft::nn::cross_entropy(logits, batch.at("y")), next, weft::Tree{{"accuracy", accuracy}}};
}

/// An objective for a model whose output is the loss of each example.
inline auto mean_output(const weft::nn::Layer& model, const weft::Tree& params, const weft::Tree& state,
                        const weft::Tree& batch) {
  const auto [losses, next] = model(batch.at(""), params, state);
  return std::tuple{mean(losses), next, weft::Tree()};
}
