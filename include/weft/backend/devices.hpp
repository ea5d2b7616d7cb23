#pragma once

#include <string>

#include "weft/core/device.hpp"

namespace weft {

/// Whether tensors can be put on the device. `describe` throws the reason when they cannot.
bool is_available(Device device);

/// The hardware behind a device: the CPU's instruction set in use, or the GPU's name.
std::string describe(Device device);

/// Waits for the work queued on a device. Reading a tensor waits by itself, so this is for timing.
void synchronize(Device device);

}  // namespace weft
