#pragma once

#include "platform/fail.hpp"
#include "weft/core/spec.hpp"

namespace weft::detail {

template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", weft::to_string(value));
  }
};

}  // namespace weft::detail

template <>
struct fmt::formatter<weft::DType> : weft::detail::ToStringFormatter<weft::DType> {};
template <>
struct fmt::formatter<weft::Shape> : weft::detail::ToStringFormatter<weft::Shape> {};
template <>
struct fmt::formatter<weft::Device> : weft::detail::ToStringFormatter<weft::Device> {};
template <>
struct fmt::formatter<weft::Spec> : weft::detail::ToStringFormatter<weft::Spec> {};
