#pragma once

#include <string>

namespace weft::detail::gpu {

/// The device functions that expressions call. Each follows the CPU's function of the same name.
const std::string& support_functions();

}  // namespace weft::detail::gpu
