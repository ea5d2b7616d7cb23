#include <cmath>

#include <weft/export.hpp>
#include <weft/onnx.hpp>

using namespace weft;

int main() {
  const auto f = [](const Tensor& w, const Tensor& x) { return tanh(w * x); };
  onnx::save("f.onnx", f, ones({1}), placeholder({1}));
  const onnx::Model model = onnx::load("f.onnx");
  export_c("f.c", model, model.params(), model.placeholders());
  return std::abs(model(model.params(), {ones({1})})[0].item<double>() - std::tanh(1)) < 1e-6 ? 0 : 1;
}
