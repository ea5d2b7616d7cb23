#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "platform/fail.hpp"

namespace weft::detail {

/// Some systems refuse to move 2 GiB in one call.
inline constexpr std::size_t kMaxTransfer = std::size_t{1} << 30;

/// Makes a system call, again if a signal interrupts it, and throws if it fails.
auto checked(auto call) {
  while (true) {
    const auto result = call();
    if (result != -1) return result;
    if (errno != EINTR) fail("{}", std::generic_category().message(errno));
  }
}

inline void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail("it is a directory");
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
}

}  // namespace weft::detail
