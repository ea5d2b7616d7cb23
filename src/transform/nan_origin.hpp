#pragma once
// Runs a function again, one primitive at a time, to find where its NaN comes from.

#include "weft/transform/flat.hpp"

namespace weft::detail {

bool has_nan(const Tensor& x);

/// The primitive that made the NaN in the results of `f`. It is empty if that NaN is one of the inputs'.
std::string nan_origin(const FlatFunction& f, const Leaves& inputs);

/// The primitive whose derivative is the first to make a NaN when `cotangents` are pulled back through `f`. It is empty
/// if none does.
std::string nan_origin(const FlatFunction& f, const Leaves& inputs, const Leaves& cotangents);

}  // namespace weft::detail
