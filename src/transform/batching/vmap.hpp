#pragma once

#include "ops/batching.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

Flags which_batched(const std::vector<Batched>& values);
std::vector<Batched> with_flags(const Leaves& tensors, const Flags& flags);

/// As `replay`, for `size` examples at once. The size is not 0.
std::vector<Batched> replay_batched(const Program& program, std::vector<Batched> inputs, std::int64_t size);

/// Applies `f` to each of `size` examples, by tracing it once. Every result has a batch axis.
Leaves map_batch(const FlatFunction& f, const std::vector<Batched>& inputs, std::int64_t size);

}  // namespace weft::detail
