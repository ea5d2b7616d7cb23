#pragma once

#include <string>

namespace weft::detail::gpu {

/// Generated source as a binary for `architecture`, such as 90. It needs no GPU and no driver.
std::string compile_for_cuda(const std::string& source, int architecture);

}  // namespace weft::detail::gpu
