#include "weft/tensor/tensor.hpp"

#include "backend/eager.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "tensor/node.hpp"

namespace weft {

using detail::fail;
using detail::Op;

const Spec& Tensor::spec() const { return detail::node_of(*this).value.spec; }

std::int64_t Tensor::size(std::int64_t axis) const { return shape()[detail::resolve_axis("size", axis, shape())]; }

Tensor Tensor::to(DType dtype) const {
  if (dtype == this->dtype()) return detail::without_tie(*this);
  detail::check_conversion(this->dtype(), dtype);
  return detail::apply(Op::cast, shape(), dtype, {*this});
}

Tensor Tensor::to(Device device) const {
  return device == this->device() ? detail::without_tie(*this) : detail::apply_transfer(*this, device);
}

Tensor Tensor::operator[](std::int64_t index) const {
  if (rank() == 0) fail("operator[]: a tensor of rank 0 has no axis to index. Read its value with item.");
  const std::int64_t length = shape()[0];
  if (index < -length || index >= length)
    fail("operator[]: the index {} is out of range for the shape {}.", index, shape());
  const Tensor row = detail::apply(Op::slice, detail::with_size(shape(), 0, 1), dtype(), {*this},
                                   detail::SliceRange{0, index < 0 ? index + length : index});
  return detail::apply(Op::reshape, detail::splice(shape(), 0, 1, {}), dtype(), {row});
}

void Tensor::read(void* destination, std::size_t count, DType dtype) const {
  const detail::Array& values = detail::values_of("Reading a tensor", *this);
  if (count != static_cast<std::size_t>(size())) {
    fail("copy_to: the tensor has shape {}, which is {} elements, but the destination has {}.", shape(), size(), count);
  }
  if (count == 0) return;
  detail::check_conversion(this->dtype(), dtype);
  detail::copy_to_host(values, destination, dtype);
}

void Tensor::read_item(void* destination, DType dtype) const {
  const detail::Array& values = detail::values_of("item", *this);
  if (size() != 1) fail("item: the tensor has shape {}, but must have one element. Use to_vector for more.", shape());
  const Scalar value = (device().is_cpu() ? values.first() : detail::transfer(values, Device::cpu()).first()).to(dtype);
  detail::copy_element(dtype, value.bytes(), destination);
}

}  // namespace weft
