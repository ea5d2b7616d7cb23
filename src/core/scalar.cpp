#include "weft/core/scalar.hpp"

#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "core/half.hpp"

namespace weft {

namespace {

template <class T>
T stored_in(const Scalar& number) {
  T value;
  std::memcpy(static_cast<void*>(&value), number.bytes(), sizeof(T));
  return value;
}

/// A conversion from or to a dtype that is not native.
Scalar convert_stored(const Scalar& number, DType to) {
  const DType from = number.dtype();
  if (from == DType::f16) return Scalar(detail::widen_f16(stored_in<std::uint16_t>(number))).to(to);
  if (from == DType::bf16) return Scalar(detail::widen_bf16(stored_in<std::uint16_t>(number))).to(to);
  if (is_complex(from)) {
    detail::check_conversion(from, to);
    const std::complex<double> z =
        from == DType::c64 ? stored_in<std::complex<float>>(number) : stored_in<std::complex<double>>(number);
    if (to == DType::boolean) return z != 0.0;
    return to == DType::c64 ? Scalar(std::complex<float>(z)) : Scalar(z);
  }
  if (to == DType::c64) return std::complex(number.as<float>());
  if (to == DType::c128) return std::complex(number.as<double>());
  const Scalar bits = (to == DType::f16 ? detail::narrow_f16 : detail::narrow_bf16)(number.as<float>());
  return Scalar::from_bytes(to, bits.bytes());
}

}  // namespace

Scalar Scalar::from_bytes(DType dtype, const void* element) {
  Scalar number;
  number.dtype_ = dtype;
  detail::copy_element(dtype, element, number.bits_.data());
  return number;
}

Scalar Scalar::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (!detail::is_native(dtype_) || !detail::is_native(dtype)) return convert_stored(*this, dtype);
  return detail::dispatch(dtype_, [&]<class From>(From) {
    return detail::dispatch(dtype, [&]<class To>(To) { return Scalar(detail::convert<To>(stored_in<From>(*this))); });
  });
}

std::string detail::format_number(Scalar number, std::string_view style) {
  if (is_half(number.dtype())) return format_number(number.to(DType::f32), style);
  if (is_complex(number.dtype())) {
    const auto z = number.as<std::complex<double>>();
    const auto part = [&](double value) { return format_number(Scalar(value).to(real_dtype(number.dtype())), style); };
    const std::string imag = part(z.imag());
    return fmt::format("{}{}{}i", part(z.real()), imag.starts_with('-') ? "" : "+", imag);
  }
  return dispatch(number.dtype(), [&]<class T>(T) {
    const T value = number.as<T>();
    if constexpr (std::is_floating_point_v<T>) {
      return std::isnan(value) ? "nan" : fmt::format(fmt::runtime(style), value);
    } else {
      return fmt::format("{}", value);
    }
  });
}

}  // namespace weft
