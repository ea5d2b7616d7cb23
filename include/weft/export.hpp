#pragma once

// Functions as C source. A program that includes this links the target `weft::export`.

#include "weft/export/c_source.hpp"
#include "weft/weft.hpp"
