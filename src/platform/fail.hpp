#pragma once

#include <fmt/core.h>

#include "weft/core/error.hpp"

namespace weft::detail {

/// Throws a weft::Error with a formatted message. Above this folder, include core/fail.hpp, which also formats shapes.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace weft::detail
