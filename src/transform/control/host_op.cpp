#include "weft/transform/host_op.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "tensor/compound.hpp"
#include "transform/leaves.hpp"

namespace weft {

using detail::Array;

void* Output::elements_of(DType dtype) const {
  if (dtype != spec_.dtype) detail::fail("Output::span: the result is {}, but was asked for as {}.", spec_, dtype);
  return elements_;
}

std::vector<Tensor> HostOp::operator()(const std::vector<Tensor>& inputs) const {
  detail::HostDefinition definition;
  definition.name = name_;
  definition.results = infer_(detail::specs_of(inputs));
  definition.function = [run = run_](std::span<const Array> operands, std::span<const Array> results) {
    // The operands are borrowed, and the user may keep a Tensor.
    std::vector<Tensor> copies;
    for (const Array& x : operands) {
      copies.push_back(detail::copy_elements(x.data(), x.spec.shape.elements(), x.spec.dtype, x.spec.shape));
    }
    std::vector<Output> outputs;
    for (const Array& result : results) {
      std::fill_n(result.data(), result.bytes(), std::byte{});
      outputs.emplace_back(result.spec, result.data());
    }
    (*run)(copies, outputs);
  };
  return detail::apply_host(std::move(definition), inputs);
}

}  // namespace weft
