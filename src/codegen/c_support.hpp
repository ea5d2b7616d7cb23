#pragma once

#include <string>

namespace weft::detail::c {

/// The functions that the expressions in `source` call. They belong before it.
std::string support_functions(std::string_view source);

}  // namespace weft::detail::c
