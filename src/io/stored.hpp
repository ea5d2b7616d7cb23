#pragma once

// What the formats share. A format turns its header into StoredTensors that are known to lie inside the file, so
// every check is over before the first tensor is allocated.

#include <array>
#include <optional>

#include "io/file.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// Where and how a file holds one tensor.
struct StoredTensor {
  std::string name{};  // empty where the tensor is the whole tree
  Spec spec{};
  std::int64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
};

/// What each format calls a dtype. NumPy's code is without its byte order. A format that lacks the dtype has no code.
struct DTypeCodes {
  DType dtype;
  std::string_view numpy;
  std::string_view safetensors;
};

inline constexpr auto kDTypeCodes = std::to_array<DTypeCodes>({
    {DType::boolean, "b1", "BOOL"},
    {DType::i8, "i1", "I8"},
    {DType::i16, "i2", "I16"},
    {DType::i32, "i4", "I32"},
    {DType::i64, "i8", "I64"},
    {DType::u8, "u1", "U8"},
    {DType::u16, "u2", "U16"},
    {DType::u32, "u4", "U32"},
    {DType::u64, "u8", "U64"},
    {DType::f32, "f4", "F32"},
    {DType::f64, "f8", "F64"},
    {DType::f16, "f2", "F16"},
    {DType::bf16, "", "BF16"},
    {DType::c64, "c8", "C64"},
    {DType::c128, "c16", ""},
});

/// Which of the codes a format uses.
using CodeColumn = std::string_view DTypeCodes::*;

/// Throws if the format cannot hold the dtype.
std::string_view code_of(DType dtype, CodeColumn format);
/// Empty for a code that Weft does not know.
std::optional<DType> dtype_with_code(std::string_view code, CodeColumn format);

inline std::int64_t bytes_of(const Spec& spec) { return spec.shape.elements() * size_of(spec.dtype); }

/// A tensor's name for a message: quoted, and cut short if it is long.
std::string describe_name(std::string_view name);

/// The shape that a header gives `what`. Throws if no tensor can have it, so `bytes_of` cannot overflow.
Shape checked_shape(std::string_view what, std::span<const std::uint64_t> sizes);

/// Reads straight into the buffer of a new tensor on the CPU.
Tensor read_tensor(const InputFile& file, const StoredTensor& stored);

/// Appends the logical values of `x`: row-major and little-endian.
void write_tensor(AtomicFile& file, const Tensor& x);

}  // namespace weft::detail
