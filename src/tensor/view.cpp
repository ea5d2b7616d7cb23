#include "weft/tensor/view.hpp"

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "tensor/watch.hpp"

namespace weft {

namespace detail {

namespace {

/// Nothing steps along an axis of size 1, so any number may have been left there.
Strides tidy_strides(const Shape& shape, Strides strides) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) strides[axis] = contiguous_strides(shape)[axis];
  }
  return strides;
}

/// How many elements a strided view reaches before its first, and after it.
std::pair<std::int64_t, std::int64_t> reach_of(std::string_view caller, const Shape& shape, const Strides& strides) {
  constexpr std::int64_t kMaxReach = std::int64_t{1} << 54;  // on one axis, so that the bytes of all fit 64 bits
  std::int64_t before = 0;
  std::int64_t after = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) || reach < -kMaxReach || reach > kMaxReach) {
      fail("{}: the shape {} with the strides {} spans more than any memory.", caller, shape, strides);
    }
    (reach < 0 ? before : after) += std::abs(reach);
  }
  return {before, after};
}

}  // namespace

Shape row_major_strides(std::string_view caller, const Shape& shape) {
  check_shape(caller, shape);
  return contiguous_strides(shape);
}

Tensor borrow(std::string_view caller, HostElements elements) {
  auto& [first, dtype, shape, strides, owner, is_constant] = elements;
  check_shape(caller, shape);
  if (strides.rank() != shape.rank()) {
    fail("{}: the shape {} needs a stride for each axis, but the strides are {}.", caller, shape, strides);
  }
  if (shape.elements() == 0) return wrap(Array::on_host(shape, dtype));
  if (first == nullptr) fail("{}: the pointer is null, but the shape {} has elements.", caller, shape);
  const std::int64_t alignment = size_of(real_dtype(dtype));
  if (reinterpret_cast<std::uintptr_t>(first) % alignment != 0) {
    fail("{}: the address {} is not a multiple of {}, as that of {} elements must be. Copy them to aligned memory.",
         caller, first, alignment, dtype);
  }
  strides = tidy_strides(shape, strides);
  const auto [before, after] = reach_of(caller, shape, strides);
  const std::byte* lowest = static_cast<const std::byte*>(first) - before * size_of(dtype);
  const auto buffer = borrow_host(lowest, (before + 1 + after) * size_of(dtype), std::move(owner));
  buffer->serial = next_serial();
  buffer->is_live = !is_constant;
  if (!is_constant) Watch::note_new_view();
  return wrap({{shape, dtype}, {strides, before}, buffer});
}

HostElements lend(std::string_view caller, const Tensor& x) {
  const Array& values = values_of(caller, x);
  if (!x.device().is_cpu()) {
    fail("{}: the tensor is on {}, but must be on the CPU. Move it with to(Device::cpu()).", caller, x.device());
  }
  if (x.size() == 0) return {nullptr, x.dtype(), x.shape(), contiguous_strides(x.shape())};
  const Strides strides = tidy_strides(x.shape(), values.layout.strides);
  if (std::ranges::any_of(strides, [](std::int64_t stride) { return stride <= 0; }))
    return lend(caller, wrap(copy_of(values)));
  return {values.data(), x.dtype(), x.shape(), strides, values.buffer};
}

}  // namespace detail

Tensor owned(const Tensor& x) {
  const detail::Array& values = detail::node_of(x).value;
  if (!values.is_borrowed()) return x;
  const auto node = std::make_shared<detail::Node>(detail::owning(detail::values_of("owned", x)));
  return detail::with_tie(detail::record(node, detail::Op::identity, std::span(&x, 1), {}), detail::tie_of(x));
}

}  // namespace weft
