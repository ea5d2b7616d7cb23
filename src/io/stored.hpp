#pragma once

// What the formats share. A format turns its header into StoredTensors that are known to lie inside the file, so
// every check is over before the first tensor is allocated.

#include <algorithm>
#include <array>
#include <optional>

#include "core/fail.hpp"
#include "platform/atomic_file.hpp"
#include "weft/io/files.hpp"

namespace weft::detail {

/// Where and how a file holds one tensor.
struct StoredTensor {
  std::string name{};  // empty where the tensor is the whole tree
  Spec spec{};
  bool big_endian = false;
  bool fortran_order = false;
  /// Gives its bytes as they are stored. It keeps the file open.
  std::function<void(std::span<std::byte>)> read{};
  /// Why the tensor cannot be read, or empty if it can. This is an error only if the tensor is not skipped.
  std::string refusal{};
  /// Where its bytes are, unless it is in an archive.
  std::shared_ptr<const InputFile> file{};
  std::int64_t offset = 0;

  void require_readable() const {
    if (!refusal.empty()) throw Error(refusal);
  }
};

struct Contents {
  std::vector<StoredTensor> tensors{};
  io::Metadata metadata{};
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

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

/// A tensor's name for a message: quoted, and cut short if it is long.
std::string describe_name(std::string_view name);

/// The shape that a header gives `what`. Throws if no tensor can have it, so `bytes_of` cannot overflow.
Shape checked_shape(std::string_view what, std::span<const std::uint64_t> sizes);

// Saving checks what loading checks, so that Weft writes no file that it would refuse.

void check_header_length(std::uint64_t length);
void check_tensor_count(std::size_t count);

void check_distinct(const auto& tensors, auto name_of) {
  std::vector<std::string_view> names;
  for (const auto& tensor : tensors) names.emplace_back(tensor.*name_of);
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
    fail("{} occurs twice", describe_name(*twice));
}

/// Throws unless each tensor has values and a unique name.
void check_savable(const NamedTensors& tensors);

/// Throws, with the line of Python that converts the file.
[[noreturn]] void refuse_pickle(const std::string& path);

/// Reads straight into the buffer of a new tensor on the CPU.
Tensor read_tensor(const StoredTensor& stored);

/// A view of the file's own memory.
Tensor map_tensor(const StoredTensor& stored);

/// Appends the logical values of `x`: row-major and little-endian.
void write_tensor(AtomicFile& file, const Tensor& x);

}  // namespace weft::detail
