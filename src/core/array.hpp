#pragma once

#include <memory>

#include "core/layout.hpp"
#include "weft/core/scalar.hpp"
#include "weft/core/spec.hpp"

namespace weft::detail {

/// Memory on some device. Each back end derives from it to free its own kind.
struct Buffer {
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  std::byte* data = nullptr;  // an address on the CPU; on a GPU, whatever its driver uses
  std::int64_t bytes = 0;
  bool is_borrowed = false;  // the host program owns the memory, and Weft only reads it
  bool is_live = false;      // borrowed, and the host may change or free it
};

/// Memory that the host program owns.
struct BorrowedBuffer final : Buffer {
  std::shared_ptr<const void> owner;
  /// When it was borrowed, on the counter that also numbers the graph's nodes.
  std::uint64_t serial = 0;
  /// The latest copies of the memory that graphs have recorded, oldest first. `lock_briefly` guards them.
  std::array<std::weak_ptr<Buffer>, 4> copies;
};

/// A host buffer of at least this size asks for huge pages.
inline constexpr std::int64_t kHugePageBytes = 2 << 20;

/// Uninitialised CPU memory, aligned for any vector. Throws a weft::Error if there is not enough.
std::shared_ptr<Buffer> allocate_host(std::int64_t bytes);

/// `owner`, which may be null, lives as long as the buffer.
std::shared_ptr<BorrowedBuffer> borrow_host(const void* data, std::int64_t bytes,
                                            std::shared_ptr<const void> owner = nullptr);

inline std::int64_t bytes_of(const Spec& spec) { return spec.shape.elements() * size_of(spec.dtype); }

/// Values without a graph: a strided view of a buffer.
struct Array {
  Spec spec;
  Layout layout;
  std::shared_ptr<Buffer> buffer;  // null in a placeholder

  /// A contiguous, uninitialised array on the CPU. The shape must have passed `check_shape`.
  static Array on_host(const Shape& shape, DType dtype);
  /// An array that stores one element, and repeats it with strides of zero.
  static Array filled(const Shape& shape, Scalar value);

  std::int64_t bytes() const { return bytes_of(spec); }
  /// The first element of an array on the CPU.
  std::byte* data() const { return buffer->data + layout.offset * size_of(spec.dtype); }
  bool is_contiguous() const { return detail::is_contiguous(spec.shape, layout.strides); }
  bool is_borrowed() const { return buffer != nullptr && buffer->is_borrowed; }
  bool is_live() const { return buffer != nullptr && buffer->is_live; }
  /// Whether the array repeats one element that is stored on the CPU. The compiler treats such an array as a constant,
  /// so it can be combined with operands on any device.
  bool is_filled() const;
  /// Whether it is filled with a value that the host cannot change later.
  bool is_filled_for_good() const { return is_filled() && !is_live(); }
  /// The first element of an array on the CPU.
  Scalar first() const;
};

/// Whether two arrays are one view of one buffer.
bool is_same_memory(const Array& a, const Array& b);

}  // namespace weft::detail
