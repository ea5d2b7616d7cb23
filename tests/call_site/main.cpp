// A compiled function's error names the line that made the op. This is built with -g, outside Weft's namespace.

#include <iostream>

#include "weft/weft.hpp"

using namespace weft;

int main() {
  int line = 0;
  const auto f = [&](const Tensor& x, const Tensor& index) {
    const Tensor first = take(x, index * 0, 0);
    line = __LINE__ + 1;
    const Tensor second = x(index);
    return sum(first * second);
  };
  const auto names_line = [&](const std::string& message) {
    std::cout << message << '\n';
    return message.find("call_site/main.cpp:" + std::to_string(line) + ".") != std::string::npos;
  };
  const std::array<float, 2> x{};
  const std::array index{5};
  std::array<float, 1> y{};
  if (!names_line(compile(f, placeholder({2}), placeholder({}, DType::i32)).run({x, index}, {y}).message())) return 1;
  try {
    jit(vmap(grad(f)))(ones({3, 2}), tensor<int>({0, 5, 1}));
  } catch (const Error& error) {
    if (!names_line(error.what())) return 1;
  }
  const nn::Chain model{nn::Chain{nn::Embedding(2, 3)}};
  Trainer trainer(model, nn::setup(random::key(0), model).params, {}, optim::Adam(), nn::cross_entropy);
  try {
    line = __LINE__ + 1;
    trainer.step(tensor({0, 5}), tensor({0, 1}));
  } catch (const Error& error) {
    return names_line(error.what()) ? 0 : 1;
  }
  return 1;
}
