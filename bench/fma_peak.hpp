#pragma once

namespace bench {

/// The float32 operations per second that `threads` threads reach together on nothing but fused multiply-adds, with
/// the machine's widest vectors, or with AVX2's if WEFT_ISA is avx2. No matrix product can be faster.
double fma_peak(int threads);

}  // namespace bench
