#pragma once

// Tensors to and from other array libraries, through DLPack 0.6 or later, on the CPU.

#include <dlpack/dlpack.h>

#include "weft/tensor/view.hpp"

namespace weft {

namespace detail {

inline DLDataType dlpack_type(DType dtype) {
  constexpr int kBool = 6;  // kDLBool, which older headers lack
  const int code = dtype == DType::boolean      ? kBool
                   : dtype == DType::bf16       ? int{kDLBfloat}
                   : is_complex(dtype)          ? int{kDLComplex}
                   : is_floating(dtype)         ? int{kDLFloat}
                   : is_unsigned_integer(dtype) ? int{kDLUInt}
                                                : int{kDLInt};
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

inline DType dtype_for(const std::string& caller, DLDataType type) {
  for (int index = 0; index <= static_cast<int>(DType::c128); ++index) {
    const DLDataType known = dlpack_type(static_cast<DType>(index));
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1) return static_cast<DType>(index);
  }
  throw Error(caller + ": Weft has no dtype for DLPack's code " + std::to_string(type.code) + " with " +
              std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) +
              " lanes. Convert the array to float32, say, before exporting it.");
}

inline Tensor view_dlpack(const std::string& caller, const DLTensor& x, std::shared_ptr<const void> owner) {
  if (const DLDeviceType kind = x.device.device_type; kind != kDLCPU && kind != kDLCUDAHost && kind != kDLROCMHost) {
    throw Error(caller + ": the array is on DLPack's device type " + std::to_string(kind) +
                ", but must be in the CPU's memory. Copy it there before exporting it.");
  }
  if (x.ndim < 0 || x.ndim > kMaxRank) {
    throw Error(caller + ": the array has " + std::to_string(x.ndim) + " axes, but a tensor has from 0 to " +
                std::to_string(kMaxRank) + ".");
  }
  if (x.ndim > 0 && x.shape == nullptr) throw Error(caller + ": the array has axes, but its shape is null.");
  const Shape shape = std::vector(x.shape, x.shape + x.ndim);
  const Shape strides =
      x.strides == nullptr ? row_major_strides(caller, shape) : Shape(std::vector(x.strides, x.strides + x.ndim));
  const void* first = x.data == nullptr ? nullptr : static_cast<const std::byte*>(x.data) + x.byte_offset;
  return borrow(caller, {first, dtype_for(caller, x.dtype), shape, strides, std::move(owner)});
}

template <class Managed>
std::shared_ptr<const Managed> adopt(Managed* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the pointer is null.");
  return {managed, [](Managed* self) {
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

template <class Managed>
Managed* export_dlpack(const Tensor& x) {
  struct Export {
    HostElements elements;
    Managed managed{};
  };
  auto* context = new Export{lend("to_dlpack", x)};
  auto& [elements, managed] = *context;
  managed.dl_tensor = {const_cast<void*>(elements.first),
                       {kDLCPU, 0},
                       x.rank(),
                       dlpack_type(x.dtype()),
                       elements.shape.begin(),
                       elements.strides.begin(),
                       0};
  managed.manager_ctx = context;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &managed;
}

}  // namespace detail

/// A view of an array that the caller keeps alive. A template, so that braces never mean a DLTensor.
template <std::same_as<DLTensor> T>
Tensor view(const T& x) {
  return detail::view_dlpack("view", x, nullptr);
}

/// A view that owns `managed`. Its deleter is called once: on the thread that drops the last tensor that reads it, or
/// before this throws.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  const auto owner = detail::adopt(managed);
  return detail::view_dlpack("from_dlpack", owner->dl_tensor, owner);
}

/// Shares the elements until the receiver calls the deleter. **The receiver must not write to them.** Only a broadcast
/// or flipped tensor is copied.
inline DLManagedTensor* to_dlpack(const Tensor& x) { return detail::export_dlpack<DLManagedTensor>(x); }

#if defined(DLPACK_MAJOR_VERSION)

inline Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const auto owner = detail::adopt(managed);
  if (owner->version.major != DLPACK_MAJOR_VERSION) {
    throw Error("from_dlpack: the array is of DLPack " + std::to_string(owner->version.major) +
                ", but this program was built with " + std::to_string(DLPACK_MAJOR_VERSION) +
                ". Ask its producer for that version.");
  }
  return detail::view_dlpack("from_dlpack", owner->dl_tensor, owner);
}

/// As `to_dlpack`, and marked as read-only.
inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x) {
  auto* managed = detail::export_dlpack<DLManagedTensorVersioned>(x);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

#endif

}  // namespace weft
