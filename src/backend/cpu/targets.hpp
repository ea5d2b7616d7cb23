#pragma once

// The instruction sets that the kernels are compiled for. This comes before any of Highway's headers.
//
// The sets are listed, since each release of Highway adds variants that have nothing more for these kernels. Few
// machines stop at SSE, and SVE's vectors cannot be held in arrays: those use the next set down.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | WEFT_NEON | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE
// Highway 1.4's emulated vectors give 0 for x / 0, so the portable kernels are its scalar ones with every compiler.
#define HWY_BROKEN_EMU128 1

// The NEON that every 64-bit Arm has. After 1.0.3 that is HWY_NEON_WITHOUT_AES, the bit above HWY_NEON.
#define WEFT_NEON ((HWY_BASELINE_NEON & (HWY_NEON << 1)) != 0 ? HWY_NEON << 1 : HWY_NEON)
