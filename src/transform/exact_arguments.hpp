#pragma once

// Carries arguments that are float32 only by default through a trace, with all their digits: see tensor/promotion.hpp.

#include "transform/leaves.hpp"

namespace weft::detail {

/// Which of `arguments` were rounded by default, and those in float64.
struct ExactArguments {
  explicit ExactArguments(const Leaves& arguments);

  /// What the function must see, given placeholders for `leaves`: float32 again, which knows its float64.
  Leaves narrowed(Leaves placeholders) const;

  Flags is_widened;
  Leaves leaves;
};

/// Calls the user's function, which is its second argument, on placeholders for the arguments.
using GuardedCall = std::function<Leaves(const Leaves& placeholders, const FlatFunction& f)>;

/// `transform(arguments, call)`, for a transform that traces a function through `call`. If that joins an argument which
/// was rounded by default to float64, the transform starts again with ExactArguments.
Leaves with_exact_arguments(const Leaves& arguments,
                            const std::function<Leaves(const Leaves&, const GuardedCall&)>& transform);

}  // namespace weft::detail
