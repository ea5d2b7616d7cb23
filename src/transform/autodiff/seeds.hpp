#pragma once

// Derivatives on their way in from a user, and on their way out.

#include "transform/leaves.hpp"

namespace weft::detail {

/// The cotangent that a gradient starts from. Throws unless `loss` is one real number.
Tensor loss_seed(std::string_view caller, const Tensor& loss);

/// Checks that each seed has the shape of the tensor that it is a derivative of, and gives it that one's dtype.
/// `what` starts the message.
Leaves as_seeds(std::string_view what, const Leaves& seeds, const Leaves& values);

/// With zeros in the gaps, each on the device of the tensor that it is a derivative of, and without a finished graph.
Leaves finished(Leaves derivatives, const Leaves& values);

}  // namespace weft::detail
