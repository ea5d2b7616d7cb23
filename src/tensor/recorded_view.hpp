#pragma once

// An op reads a view's memory when it is applied. A graph is read again later, by a backward pass or when a trace
// ends, and by then the host may have changed that memory or freed it. So a graph holds a copy.

#include <optional>

#include "tensor/node.hpp"

namespace weft::detail {

/// The present values of a view, in memory of Weft's own. Ops that meet the same values share one copy.
Array lasting_values(const Tensor& view);

/// The operands of an op, with a copy in place of each view that its graph must not hold. Empty if there is none. A
/// trace may hold a view from before it began, and then reads that whenever it is run.
std::optional<std::vector<Tensor>> with_views_copied(std::span<const Tensor> operands);

/// Tells the Watches that an op has computed from these.
void note_views_read(std::span<const Tensor> operands);

}  // namespace weft::detail
