#pragma once

#include "backend/recorder.hpp"

namespace weft::detail {

/// Names each of a Plan's kernels, and counts its work. With `as_one`, a single row has the totals.
KernelTable describe_kernels(const Plan& plan, bool as_one);

}  // namespace weft::detail
