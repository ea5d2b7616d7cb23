#include "backend/gpu/cuda/context.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace weft::detail::gpu::cuda {

namespace {

/// NVIDIA recommends 32 MiB for cuBLAS on Hopper. With less than this, cuDNN loses its fastest algorithms.
constexpr std::size_t kWorkspaceBytes = 128 << 20;

const char* describe(CUresult result) {
  const char* text = "an unknown error";
  const char* known = nullptr;
  return cuGetErrorString(result, &known) == CUDA_SUCCESS ? known : text;
}

}  // namespace

void check(CUresult result, std::string_view call) {
  if (result != CUDA_SUCCESS) fail("CUDA: {} failed: {}.", call, describe(result));
}

Context::Context(int index) {
  const Device device = Device::cuda(index);
  if (const CUresult result = cuInit(0); result != CUDA_SUCCESS)
    fail("{} is not available: {}.", device, describe(result));
  int count = 0;
  check(cuDeviceGetCount(&count), "cuDeviceGetCount");
  if (index < 0 || index >= count) fail("{} is not available: this machine has {} CUDA device(s).", device, count);
  check(cuDeviceGet(&device_, index), "cuDeviceGet");
  check(cuDevicePrimaryCtxRetain(&context_, device_), "cuDevicePrimaryCtxRetain");
  architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const Use use(*this);
  check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
}

int Context::attribute(CUdevice_attribute attribute) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, attribute, device_), "cuDeviceGetAttribute");
  return value;
}

void Context::start_library(const LibraryCall& call) {
  if (capture_stream_ == nullptr) check(cuStreamCreate(&capture_stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  if (workspace_ == 0) check(cuMemAlloc(&workspace_, kWorkspaceBytes), "allocating the libraries' workspace");
  if (cublas_ == nullptr && std::holds_alternative<LibraryProduct>(call.task)) cublas_ = start_cublas();
  if constexpr (kHasCudnn) {
    if (cudnn_ == nullptr && std::holds_alternative<SlidingWindow>(call.task)) cudnn_ = start_cudnn();
  }
}

void Context::enqueue(const LibraryCall& call, std::span<const Address> slots, CUstream stream) {
  start_library(call);
  Pointers pointers{};
  std::ranges::transform(call.buffers, pointers.begin(), [&](Location buffer) {
    return reinterpret_cast<void*>(pointer_to(address_of(buffer, slots)));
  });
  const LibraryWorkspace workspace{reinterpret_cast<void*>(workspace_), kWorkspaceBytes};
  std::visit(Overloaded{[&](const LibraryProduct& product) { cublas_->enqueue(product, pointers, workspace, stream); },
                        [&](const SlidingWindow& sliding) { cudnn_->enqueue(sliding, pointers, workspace, stream); }},
             call.task);
}

Owned<CUgraph, cuGraphDestroy> Context::capture(const LibraryCall& call, std::span<const Address> slots) {
  start_library(call);
  check(cuStreamBeginCapture(capture_stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "cuStreamBeginCapture");
  std::exception_ptr error;
  try {
    enqueue(call, slots, capture_stream_);
  } catch (const Error&) {
    error = std::current_exception();
  }
  CUgraph graph = nullptr;
  const CUresult ended = cuStreamEndCapture(capture_stream_, &graph);
  Owned<CUgraph, cuGraphDestroy> owned(graph);
  if (error) std::rethrow_exception(error);
  check(ended, "cuStreamEndCapture");
  return owned;
}

}  // namespace weft::detail::gpu::cuda
