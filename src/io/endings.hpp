#pragma once

// Checks of file name extensions. A file whose extension names another format would fail only later, in the program
// that reads it.

#include <initializer_list>
#include <string_view>

namespace weft::detail {

/// Ignores the case of `path`. `ending` must be in lower case.
bool has_ending(std::string_view path, std::string_view ending);

/// Throws if `path` has the ending of a well-known format, other than those that are `allowed`.
void refuse_other_endings(std::string_view path, std::initializer_list<std::string_view> allowed,
                          std::string_view remedy);

}  // namespace weft::detail
