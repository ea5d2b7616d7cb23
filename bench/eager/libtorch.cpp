#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/tanh.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>

#include "cases.hpp"

namespace bench {
namespace {

struct Libtorch {
  static at::Tensor vector(const std::vector<float>& values) { return at::tensor(values); }
  static double total(const at::Tensor& x) { return x.sum().item<double>(); }
  static at::Tensor gradient(const at::Tensor& at, const auto& f) {
    const at::Tensor x = at.detach().requires_grad_();
    return torch::autograd::grad({f(x)}, {x})[0];
  }
};

}  // namespace

std::vector<EagerCase> libtorch_cases() {
  at::set_num_threads(1);
  return eager_cases<Libtorch>();
}

}  // namespace bench
