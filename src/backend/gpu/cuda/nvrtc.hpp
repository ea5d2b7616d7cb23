#pragma once

#include <functional>
#include <string>

namespace weft::detail::gpu {

/// Throws unless NVRTC can compile for `architecture`.
void require_nvrtc_target(int architecture);

/// Calls `load` with generated source as a binary for `architecture`, such as 90. It needs no GPU and no driver.
void compile_for_cuda(const std::string& source, int architecture, const std::function<void(const std::string&)>& load);

}  // namespace weft::detail::gpu
