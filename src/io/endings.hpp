#pragma once

// The ending of a file's name promises a format. A file that breaks the promise fails only later, in the program that
// reads it.

#include <initializer_list>
#include <string_view>

namespace weft::detail {

/// In either case. `ending` is in lower case.
bool has_ending(std::string_view path, std::string_view ending);

/// Throws if `path` has the ending of a well-known format, other than those that are `allowed`.
void refuse_other_endings(std::string_view path, std::initializer_list<std::string_view> allowed,
                          std::string_view remedy);

}  // namespace weft::detail
