#pragma once

#include <cstdint>
#include <string_view>

namespace weft::detail::gpu {

/// All that differs between the languages.
struct Dialect {
  std::string_view prelude;
  /// What a launch's arguments may take in all, and what a buffer takes of that.
  std::int64_t parameter_bytes;
  std::int64_t buffer_bytes;
  /// Whether a routine with barriers may share a kernel with others. PoCL 3.1 miscompiles that.
  bool joins_barriers;
};

// From compute capability 9.0 a kernel may be started while the one before it runs. ENTER waits for that one's
// results, and then lets the next be started.
inline constexpr Dialect kCuda{R"(
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64; typedef float f32;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef double f64; typedef float2 c64; typedef double2 c128;
#define KERNEL extern "C" __global__ __launch_bounds__(256)
#define DEVICE __device__ __forceinline__
#define GLOBAL
#define SHARED
#define SHARED_MEMORY(name, bytes) __shared__ __align__(16) u8 name[bytes]
#define BUFFER(name) u8* name
#define PASS(name) name
#define AT(type, name) ((type*)name)
#define BLOCK blockIdx.x
#define THREAD threadIdx.x
#define BARRIER __syncthreads()
#define CLAIM(flag) (atomicExch(flag, 1) == 0)
#define PEEK(flag) (*(volatile i32*)flag)
#define AS_F32(bits) __uint_as_float(bits)
#define BITS_OF_F32(number) __float_as_uint(number)
#define AS_F64(bits) __longlong_as_double((i64)bits)
#define BITS_OF_F64(number) (u64)__double_as_longlong(number)
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(count) PRAGMA(unroll count)
#if __CUDA_ARCH__ >= 900
#define ENTER asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory")
#else
#define ENTER
#endif
)",
                               4096, 8, true};

// A buffer is a cl_mem and an offset. Unrolling is left to the driver, since on a CPU it only slows the build.
inline constexpr Dialect kOpenCl{R"(
#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64; typedef float f32;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64; typedef float2 c64;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64; typedef double2 c128;
#endif
#define KERNEL __kernel __attribute__((reqd_work_group_size(256, 1, 1)))
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define SHARED_MEMORY(name, bytes) __local u8 name[bytes] __attribute__((aligned(16)))
#define BUFFER(name) __global u8* name, i64 name##_offset
#define PASS(name) name, name##_offset
#define AT(type, name) ((__global type*)(name + name##_offset))
#define BLOCK ((u32)get_group_id(0))
#define THREAD ((u32)get_local_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define CLAIM(flag) (atomic_xchg(flag, 1) == 0)
#define PEEK(flag) atomic_or(flag, 0)
#define AS_F32(bits) as_float(bits)
#define BITS_OF_F32(number) as_uint(number)
#define AS_F64(bits) as_double(bits)
#define BITS_OF_F64(number) as_ulong(number)
#define UNROLL(count)
#define ENTER
)",
                                 1024, 16, false};

}  // namespace weft::detail::gpu
