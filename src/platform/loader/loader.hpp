#pragma once

#include <string_view>

namespace weft::detail {

/// Loads the component `file` from the library's folder, for good, and returns the address of its function `entry`.
/// Otherwise it throws that `feature` is not available, and `needs` says what the component was to be built with.
/// The shared library and the static one each have their own definition.
void* load_component(const char* file, const char* entry, std::string_view feature, std::string_view needs);

}  // namespace weft::detail
