#pragma once

#include <functional>
#include <string>

namespace weft::detail {

/// What `compile` gives for `key`, from the user's cache folder if it is there. The key must hold all that the result
/// depends on, and no null character. A cache that cannot be used or trusted is passed over.
///
/// An entry is a file with the key, a null character, the result's `stable_hash` as 16 hexadecimal digits, and the
/// result.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile);

}  // namespace weft::detail
