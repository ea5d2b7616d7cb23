#include "weft/ops/creation.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "ops/building.hpp"

namespace weft {

using detail::Array;

Tensor detail::copy_elements(const void* values, std::size_t count, DType dtype, const Shape& shape) {
  check_shape("tensor", shape);
  if (count != static_cast<std::size_t>(shape.elements())) {
    fail("tensor: the shape {} needs {} values, but {} were given.", shape, shape.elements(), count);
  }
  Array array = Array::on_host(shape, dtype);
  if (count > 0) std::memcpy(array.data(), values, array.bytes());
  return wrap(std::move(array));
}

Tensor detail::iota(const Shape& shape, DType dtype, const Tensor& like) {
  return apply(Op::iota, shape, dtype, {like});
}

Tensor scalar(Scalar value) { return detail::wrap(Array::filled({}, value)); }

Tensor full(const Shape& shape, Scalar value) {
  const DType given = value.dtype();
  return full(shape, value, is_floating(given) ? DType::f32 : (is_integer(given) ? DType::i64 : DType::boolean));
}

Tensor full(const Shape& shape, Scalar value, DType dtype) {
  detail::check_shape("full", shape);
  return detail::wrap(Array::filled(shape, value.to(dtype)));
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }
Tensor full_like(const Tensor& x, Scalar value) { return full(x.shape(), value, x.dtype()); }
Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
Tensor ones_like(const Tensor& x) { return full_like(x, 1); }

Tensor arange(std::int64_t stop, DType dtype) {
  const Shape shape{std::max<std::int64_t>(stop, 0)};
  detail::check_shape("arange", shape);
  return detail::iota(shape, dtype, scalar(0));
}

Tensor placeholder(const Shape& shape, DType dtype) { return placeholder(Spec{shape, dtype}); }

Tensor placeholder(const Spec& spec) {
  detail::check_shape("placeholder", spec.shape);
  // No transform owns these, so their scope never closes.
  return detail::make_placeholder(spec, [] {
    static const auto& scope = *new auto(std::make_shared<detail::Scope>(detail::Scope::Kind::trace));
    return scope;
  }());
}

}  // namespace weft
