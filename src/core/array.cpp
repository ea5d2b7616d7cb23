#include "core/array.hpp"

#include <cstdlib>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "core/ledger.hpp"
#include "platform/process.hpp"

namespace weft::detail {

namespace {

constexpr std::int64_t kAlignment = 64;

/// Scalars and short vectors share one allocation with their header.
struct SmallBuffer final : Buffer {
  ~SmallBuffer() override { count_release(bytes); }
  alignas(16) std::array<std::byte, 64> storage;
};

struct HeapBuffer final : Buffer {
  ~HeapBuffer() override {
    std::free(block);
    count_release(bytes);
  }
  void* block = nullptr;
};

}  // namespace

std::shared_ptr<Buffer> allocate_host(std::int64_t bytes) {
  if (bytes <= static_cast<std::int64_t>(sizeof(SmallBuffer::storage))) {
    auto buffer = std::make_shared<SmallBuffer>();
    buffer->data = buffer->storage.data();
    buffer->bytes = bytes;
    count_allocation(bytes);
    return buffer;
  }
  auto buffer = std::make_shared<HeapBuffer>();
  const bool is_huge = bytes >= kHugePageBytes;
  // glibc's aligned_alloc bypasses the thread's cache and takes a lock, so most blocks come from malloc instead.
  buffer->block =
      is_huge ? std::aligned_alloc(kHugePageBytes, round_up(bytes, kHugePageBytes)) : std::malloc(bytes + kAlignment);
  if (buffer->block == nullptr) fail("Out of memory on the CPU: could not allocate {} bytes.", bytes);
  buffer->data = static_cast<std::byte*>(buffer->block) + -reinterpret_cast<std::uintptr_t>(buffer->block) % kAlignment;
  if (is_huge) advise_huge_pages(buffer->data, bytes);
  buffer->bytes = bytes;
  count_allocation(bytes);
  return buffer;
}

std::shared_ptr<BorrowedBuffer> borrow_host(const void* data, std::int64_t bytes, std::shared_ptr<const void> owner) {
  auto buffer = std::make_shared<BorrowedBuffer>();
  buffer->data = static_cast<std::byte*>(const_cast<void*>(data));
  buffer->bytes = bytes;
  buffer->is_borrowed = true;
  buffer->owner = std::move(owner);
  return buffer;
}

Array Array::on_host(const Shape& shape, DType dtype) {
  return {{shape, dtype}, {contiguous_strides(shape)}, allocate_host(shape.elements() * size_of(dtype))};
}

Array Array::filled(const Shape& shape, Scalar value) {
  Array array{{shape, value.dtype()}, {zero_strides(shape.rank())}, allocate_host(size_of(value.dtype()))};
  copy_element(value.dtype(), value.bytes(), array.data());
  return array;
}

bool Array::is_filled() const {
  if (buffer == nullptr || !spec.device.is_cpu()) return false;
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    if (spec.shape[axis] != 1 && layout.strides[axis] != 0) return false;
  }
  return buffer->bytes > 0;
}

Scalar Array::first() const { return Scalar::from_bytes(spec.dtype, data()); }

bool is_same_memory(const Array& a, const Array& b) {
  return a.buffer == b.buffer && a.spec == b.spec && a.layout.offset == b.layout.offset &&
         a.layout.strides == b.layout.strides;
}

}  // namespace weft::detail
