#pragma once

#include "compiler/plan/schedule.hpp"

namespace weft::detail {

/// Adds the groups to `plan` as kernels. Each temporary gets a slot of its own, after the arena's; the result is
/// their sizes in bytes.
std::vector<std::int64_t> lower(const Dataflow& flow, const Fusion& fusion, const KernelOrder& schedule,
                                const Target& target, Plan& plan);

}  // namespace weft::detail
