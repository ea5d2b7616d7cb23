#pragma once

// Turns a whole PlanLoop into Code, with its small carries in registers.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// Whether the steps together read and write more than a core can count on finding in the L3 cache. The library's
/// products then do better than generated ones, since they fetch the next step's memory while they multiply.
bool outgrows_cache(const PlanLoop& loop);

/// Whether it is a Region or a Product that suits generated code, and is too small to share among threads.
bool is_brief(const Kernel& kernel, int vector_bytes);

/// Whether the body has only loops and brief kernels.
bool suits_generation(const PlanLoop& loop, int vector_bytes);

/// `memory` holds the slots of the Plan that the loop is in. Returns the number of steps taken, as an int64.
LineId add_plan_loop(Memory& memory, const PlanLoop& loop, int vector_bytes, std::int64_t& scratch_bytes);

}  // namespace weft::detail
