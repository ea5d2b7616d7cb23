#pragma once

#include "backend/gpu/cuda/context.hpp"

namespace weft::detail::gpu::cuda {

/// Several launches that are to be replayed become one CUDA graph.
std::unique_ptr<Sequence> make_sequence(Context& context, std::shared_ptr<Module> module, std::vector<Launch> launches,
                                        Effort effort);

}  // namespace weft::detail::gpu::cuda
