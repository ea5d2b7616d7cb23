#pragma once

#include "backend/backend.hpp"

namespace weft::detail {

/// Opens a GPU, or throws. The shared library and the static one each have their own definition.
Backend* open_component(Device device);

}  // namespace weft::detail
