#pragma once

#include "compiler/plan/schedule.hpp"

namespace weft::detail {

/// Adds the groups to `plan` as kernels. Each temporary gets a slot of its own, after the arena's; the result is
/// their sizes in bytes. The values of `flow` lose their uses on the way, which keeps the peak of memory low.
std::vector<std::int64_t> lower(Dataflow& flow, const Fusion& fusion, const KernelOrder& schedule, const Target& target,
                                Plan& plan);

}  // namespace weft::detail
