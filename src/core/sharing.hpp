#pragma once

#include "core/array.hpp"

namespace weft::detail {

/// A smaller buffer is not worth sharing.
inline constexpr std::int64_t kLeastSharedBytes = 64 << 10;

/// `buffer`, or one with the same bytes that was given earlier and is still alive. It is on the CPU, and never changes.
std::shared_ptr<Buffer> shared_by_content(const std::shared_ptr<Buffer>& buffer);

}  // namespace weft::detail
