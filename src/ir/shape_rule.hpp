#pragma once

// The shape and the dtype of each op's result, and the layout of a view. Ops, passes and the verifier share these.

#include <span>

#include "core/layout.hpp"
#include "ir/op.hpp"

namespace weft::detail {

/// The shape and the dtype of the result of an op that has operands and is not compound. Throws if they do not fit it.
///
/// Some ops leave part of that to their caller: the shape of a reshape, the length of a slice, the dtype of a cast.
/// That part is taken from `chosen`, and checked.
Spec result_spec(Op op, std::span<const Spec* const> operands, const Attributes& attributes, const Spec& chosen = {});

Layout slice_layout(Layout layout, const SliceRange& range);

/// The layout of any view op's result. Empty only for a reshape that needs a copy.
std::optional<Layout> view_layout(Op op, const Attributes& attributes, const Shape& from, const Layout& layout,
                                  const Shape& to);

}  // namespace weft::detail
