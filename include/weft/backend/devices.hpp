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

/// Lets CUDA round the operands of large float32 products to TF32, which has 10 bits of fraction and runs on tensor
/// cores. It is off at first, and applies to the whole process and to functions that are already compiled.
void allow_tf32(bool allowed);
bool tf32_allowed();

}  // namespace weft
