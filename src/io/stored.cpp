#include "io/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/shapes.hpp"
#include "tensor/node.hpp"

namespace weft::detail {
namespace {

Shape reversed(Shape shape) {
  std::ranges::reverse(shape);
  return shape;
}

void swap_bytes(std::span<std::byte> bytes, std::size_t width) {
  for (std::size_t at = 0; at < bytes.size(); at += width) std::ranges::reverse(bytes.subspan(at, width));
}

/// Any byte but 0 is true to NumPy, while a C++ bool that is neither 0 nor 1 is undefined behaviour.
void normalise_bools(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
}

}  // namespace

std::string_view code_of(DType dtype, CodeColumn format) {
  const std::string_view code = std::ranges::find(kDTypeCodes, dtype, &DTypeCodes::dtype)->*format;
  if (code.empty()) fail("the format cannot hold {}; convert with Tensor::to, or use the other format", dtype);
  return code;
}

std::optional<DType> dtype_with_code(std::string_view code, CodeColumn format) {
  const auto* codes = std::ranges::find(kDTypeCodes, code, format);
  return code.empty() || codes == kDTypeCodes.end() ? std::nullopt : std::optional(codes->dtype);
}

std::string describe_name(std::string_view name) {
  constexpr std::size_t kMostShown = 200;
  if (name.empty()) return "the unnamed tensor";
  return fmt::format("'{}{}'", name.substr(0, kMostShown), name.size() > kMostShown ? "..." : "");
}

Shape checked_shape(std::string_view what, std::span<const std::uint64_t> sizes) {
  if (std::cmp_greater(sizes.size(), kMaxRank)) fail("{} has more axes than the limit of {}", what, kMaxRank);
  Shape shape;
  for (const std::uint64_t size : sizes) {
    if (!std::in_range<std::int64_t>(size)) fail("{} has an axis of {}, which is too large", what, size);
    shape.push_back(static_cast<std::int64_t>(size));
  }
  check_shape(what, shape);
  return shape;
}

void check_header_length(std::uint64_t length) {
  constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // as in the reference implementation of safetensors
  if (length > kMaxHeaderBytes) fail("its header has {} bytes, and the limit is {}", length, kMaxHeaderBytes);
}

void check_tensor_count(std::size_t count) {
  constexpr std::size_t kMaxTensors = 250'000;
  if (count > kMaxTensors) fail("it has more tensors than the limit of {}", kMaxTensors);
}

void check_savable(const NamedTensors& tensors) {
  check_tensor_count(tensors.size());
  check_distinct(tensors, &NamedTensors::value_type::first);
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("{} is undefined", describe_name(name));
    values_of(describe_name(name), tensor);
  }
}

void refuse_pickle(const std::string& path) {
  const auto literal = [](const std::filesystem::path& name) { return fmt::format("{:?}", name.string()); };
  // The suggested Python copies each tensor, because safetensors refuses tensors that share memory, such as tied
  // weights.
  fail(
      "it is a Python pickle, which Weft never reads, because a pickle can run code. Convert PyTorch weights in "
      "Python, with "
      "[\"model\"] or the like before .items() if they are one entry of the file:\n"
      "  import torch, safetensors.torch as st; st.save_file({{k: v.contiguous().clone() for k, v in "
      "torch.load({}, map_location=\"cpu\", weights_only=True).items()}}, {})",
      literal(path),
      literal(std::filesystem::path(path).replace_extension(path.ends_with(".safetensors") ? "new.safetensors"
                                                                                           : "safetensors")));
}

Tensor read_tensor(const StoredTensor& stored) {
  stored.require_readable();
  const Spec& spec = stored.spec;
  Array array = Array::on_host(spec.shape, spec.dtype);
  const std::span bytes(array.data(), static_cast<std::size_t>(array.bytes()));
  stored.read(bytes);
  if (stored.big_endian) swap_bytes(bytes, size_of(real_dtype(spec.dtype)));
  if (spec.dtype == DType::boolean) normalise_bools(bytes);
  // Column-major strides spare a second copy of the array.
  if (stored.fortran_order) array.layout.strides = reversed(contiguous_strides(reversed(spec.shape)));
  return wrap(std::move(array));
}

Tensor map_tensor(const StoredTensor& stored) {
  stored.require_readable();
  const Spec& spec = stored.spec;
  if (stored.file == nullptr) fail("an .npz archive cannot be mapped; save its arrays as .npy or .safetensors");
  // Kernels rely on the bytes of a bool being 0 or 1.
  if (stored.big_endian || spec.dtype == DType::boolean || stored.offset % size_of(real_dtype(spec.dtype)) != 0 ||
      bytes_of(spec) == 0)
    return read_tensor(stored);
  const std::shared_ptr<const std::byte> memory = stored.file->map();
  const Strides strides =
      stored.fortran_order ? reversed(contiguous_strides(reversed(spec.shape))) : contiguous_strides(spec.shape);
  return wrap(Array{spec, {strides}, borrow_host(memory.get() + stored.offset, bytes_of(spec), memory)});
}

void write_tensor(AtomicFile& file, const Tensor& x) {
  const Array values = host_values("io::save", x);
  file.write({values.data(), static_cast<std::size_t>(values.bytes())});
}

}  // namespace weft::detail
