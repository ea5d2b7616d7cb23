#pragma once

// Turns a small Product into Code, whose epilogue takes the sums straight from their registers.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// Whether the operands stay in the L1 cache, and the work is too little to share among threads.
bool suits_generation(const Product& product, int vector_bytes);

/// It uses the scratch memory from `scratch_bytes` on, and advances that.
void add_product(Memory& memory, const Product& product, int vector_bytes, std::int64_t& scratch_bytes);

}  // namespace weft::detail
