#pragma once

// Data-parallel training on MPI. It needs the target weft::distributed.

#include "weft/distributed/average.hpp"
#include "weft/distributed/world.hpp"
#include "weft/weft.hpp"
