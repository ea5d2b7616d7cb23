#pragma once

#include "ir/compound.hpp"

namespace weft::detail::gpu {

/// A GPU's `Target::lower_routine`. It is written in public ops, so its definition is in portable/for_gpu.cpp.
std::optional<Program> lower_routine(const HostDefinition& routine, std::span<const Spec> operands);

}  // namespace weft::detail::gpu
