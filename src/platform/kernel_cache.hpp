#pragma once

#include <functional>
#include <string>

namespace weft::detail {

/// Calls `load` with the binary that the user's cache folder holds for `key`. If there is none, or `load` refuses it by
/// throwing an Error, this calls `compile`, which must do its own loading, and stores its result. The key must hold all
/// that the result depends on, and no null character. A cache that cannot be used or trusted is passed over.
///
/// An entry is a file with the key, a null character, the result's `stable_hash` as 16 hexadecimal digits, and the
/// result.
void load_or_compile(const std::string& key, const std::function<std::string()>& compile,
                     const std::function<void(const std::string&)>& load);

}  // namespace weft::detail
