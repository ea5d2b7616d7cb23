#pragma once

#include <functional>

#include "weft/tensor/tensor.hpp"

namespace weft {

/// Room for one result of a host op. It starts as zeros, and is valid only during the call.
class Output {
 public:
  Output(const Spec& spec, void* elements) : spec_(spec), elements_(elements) {}

  const Shape& shape() const { return spec_.shape; }
  DType dtype() const { return spec_.dtype; }

  /// The elements in row-major order. Throws unless `T` is their type.
  template <Element T>
  std::span<T> span() const {
    return {static_cast<T*>(elements_of(dtype_of<T>)), static_cast<std::size_t>(shape().elements())};
  }

 private:
  void* elements_of(DType dtype) const;

  Spec spec_;
  void* elements_;
};

/// What `host_op` returns.
class HostOp {
 public:
  using Infer = std::function<std::vector<Spec>(std::span<const Spec>)>;
  using Run = std::function<void(std::span<const Tensor>, std::span<Output>)>;

  HostOp(std::string name, Infer infer, Run run)
      : name_(std::move(name)), infer_(std::move(infer)), run_(std::make_shared<Run>(std::move(run))) {}

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

 private:
  std::string name_;
  Infer infer_;
  std::shared_ptr<const Run> run_;
};

/// Makes an op of any C++ code. `infer` gives the Specs of the results from those of the inputs, and `run` fills them,
/// on the CPU. `run` must depend on its inputs alone: it may be called again for a derivative, or not at all if its
/// results are not used. `vmap` calls it once per example. `custom_vjp` or `custom_jvp` gives it a derivative.
inline HostOp host_op(std::string name, HostOp::Infer infer, HostOp::Run run) {
  return {std::move(name), std::move(infer), std::move(run)};
}

}  // namespace weft
