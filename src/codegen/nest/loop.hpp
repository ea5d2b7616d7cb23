#pragma once

// Turns a whole PlanLoop into Code, with its small carries in registers.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// Whether the body has only loops, and Regions and Products that are too small to share among threads.
bool suits_generation(const PlanLoop& loop, int vector_bytes);

/// `memory` holds the slots of the Plan that the loop is in. Returns the number of steps taken, as an int64.
LineId add_plan_loop(Memory& memory, const PlanLoop& loop, int vector_bytes, std::int64_t& scratch_bytes);

}  // namespace weft::detail
