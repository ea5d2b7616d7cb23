#pragma once

// The functions that are no straight formula. They are written once, in the C that C++, CUDA and OpenCL all accept.
// Here the macro WEFT_C makes them C++ functions, and in c_support.cpp it makes them text.

#include <cmath>
#include <cstdint>

namespace weft::detail::scalar {

// NOLINTBEGIN: C has these names for the types, and no other casts or arrays
using i64 = std::int64_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::ceil, std::copysign, std::floor, std::fmax, std::fmod, std::isfinite, std::log, std::pow, std::rint;

#define WEFT_C(...) __VA_ARGS__
#define DEVICE [[gnu::always_inline]] inline
#include "codegen/maths/scalar_integers-inl.hpp"
#undef DEVICE

template <class T>
struct Floats {
#define DEVICE static
#define TYPED(name) name
#include "codegen/maths/scalar_floats-inl.hpp"
#undef TYPED
#undef DEVICE
};
#undef WEFT_C
// NOLINTEND

}  // namespace weft::detail::scalar
