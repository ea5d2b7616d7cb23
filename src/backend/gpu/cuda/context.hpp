#pragma once

#include <cuda.h>

#include <memory>

#include "backend/gpu/cuda/libraries.hpp"
#include "backend/gpu/driver.hpp"

namespace weft::detail::gpu::cuda {

/// Throws a weft::Error that names the call and the cause.
void check(CUresult result, std::string_view call);

/// Owns one of the driver's objects. Destroying it cannot throw, since at exit the driver may be gone already.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::integral_constant<decltype(Destroy), Destroy>>;

inline CUdeviceptr pointer_to(Address address) { return reinterpret_cast<CUdeviceptr>(address.base) + address.offset; }

/// A device's primary context, which the host program's own CUDA code shares, and Weft's stream in it.
class Context {
 public:
  explicit Context(int index);

  /// Makes the context current while it lives, and then restores the thread's own.
  class Use {
   public:
    explicit Use(const Context& context) { check(cuCtxPushCurrent(context.context_), "cuCtxPushCurrent"); }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { cuCtxPopCurrent(nullptr); }
  };

  CUcontext handle() const { return context_; }
  CUdevice device() const { return device_; }
  CUstream stream() const { return stream_; }
  int attribute(CUdevice_attribute attribute) const;
  /// Such as 90.
  int architecture() const { return architecture_; }

  // One thread at a time may call these, with the context in use.
  void enqueue(const LibraryCall& call, std::span<const Address> slots, CUstream stream);
  Owned<CUgraph, cuGraphDestroy> capture(const LibraryCall& call, std::span<const Address> slots);

 private:
  void start_library(const LibraryCall& call);

  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  int architecture_ = 0;

  // Made at the first call that needs them.
  std::unique_ptr<Library<LibraryProduct>> cublas_;
  std::unique_ptr<Library<SlidingWindow>> cudnn_;
  CUdeviceptr workspace_ = 0;
  CUstream capture_stream_ = nullptr;
};

inline constexpr bool kHasNccl = WEFT_HAS_NCCL;
std::unique_ptr<Collective> start_nccl(Context& context, const Ranks& ranks);

}  // namespace weft::detail::gpu::cuda
