#pragma once

// Tensors over memory that the host owns.

#include "weft/tensor/tensor.hpp"

namespace weft {

namespace detail {

/// Elements on the CPU, which last as long as `owner` if there is one.
struct HostElements {
  const void* first;
  DType dtype;
  Shape shape;
  Shape strides;  // in elements
  std::shared_ptr<const void> owner{};
  /// Whether they can never change, since only `owner` reaches them.
  bool is_constant = false;
};

Shape row_major_strides(std::string_view caller, const Shape& shape);
Tensor borrow(std::string_view caller, HostElements elements);
/// The elements of `x` where they are, or a copy if a stride is not positive, which other libraries mishandle. Throws
/// for a placeholder, or a tensor on a GPU.
HostElements lend(std::string_view caller, const Tensor& x);

}  // namespace detail

/// A tensor that reads the host's memory, with no copy. Weft never writes to it. Element (i, j, ...) is at
/// `data + i * strides[0] + j * strides[1] + ...`, and a stride may be negative or 0.
///
/// The memory must last as long as the tensor is used, which `owner` ensures if it is given. An op reads what the
/// memory holds when the op runs, so **the host may change it only between calls**.
template <Element T>
Tensor view(const T* data, const Shape& shape, const Shape& strides, std::shared_ptr<const void> owner = nullptr) {
  return detail::borrow("view", {data, dtype_of<T>, shape, strides, std::move(owner)});
}
/// In row-major order.
template <Element T>
Tensor view(const T* data, const Shape& shape) {
  return view(data, shape, detail::row_major_strides("view", shape));
}
/// A template, so that braces always mean strides.
template <Element T, class Owner>
Tensor view(const T* data, const Shape& shape, std::shared_ptr<Owner> owner) {
  return view(data, shape, detail::row_major_strides("view", shape), std::move(owner));
}

/// `x` itself, unless it reads the host's memory: then a copy, which the host's later changes do not reach.
Tensor owned(const Tensor& x);

}  // namespace weft
