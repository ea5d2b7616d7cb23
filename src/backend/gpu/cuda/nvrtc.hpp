#pragma once

#include <string>

namespace weft::detail::gpu {

/// Throws unless NVRTC can compile for `architecture`.
void require_nvrtc_target(int architecture);

/// Generated source as a binary for `architecture`, such as 90. It needs no GPU and no driver.
std::string compile_for_cuda(const std::string& source, int architecture);

}  // namespace weft::detail::gpu
