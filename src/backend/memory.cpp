#include "weft/backend/memory.hpp"

#include "backend/backend.hpp"
#include "backend/eager.hpp"

namespace weft {

MemoryStats memory_stats(Device device) { return detail::backend_for(device).memory_stats(); }

void reset_peak_memory(Device device) { detail::backend_for(device).reset_peak_memory(); }

void trim_memory(Device device) {
  detail::forget_compiled_ops();
  detail::backend_for(device).trim_memory();
}

}  // namespace weft
