#pragma once

// The instruction sets that the kernels are compiled for. This comes before any of Highway's headers.
//
// Few machines stop at SSE, and SVE's vectors cannot be held in arrays: those use the next set down.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ALL_ATTAINABLE
