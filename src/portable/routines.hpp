#pragma once

#include "ir/compound.hpp"
#include "transform/leaves.hpp"

namespace weft::detail::portable {

/// What a routine gives, by a number of ops that does not grow with its operands, or only with their logarithm.
Leaves in_ordinary_ops(const HostDefinition& routine, const Leaves& operands);

}  // namespace weft::detail::portable
