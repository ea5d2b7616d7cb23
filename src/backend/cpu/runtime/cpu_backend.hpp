#pragma once

#include "backend/backend.hpp"

namespace weft::detail::cpu {

Backend& backend();

}  // namespace weft::detail::cpu
