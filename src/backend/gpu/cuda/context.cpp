#include "backend/gpu/cuda/context.hpp"

#include "core/fail.hpp"
#include "weft/backend/devices.hpp"

namespace weft::detail::gpu::cuda {

namespace {

/// What NVIDIA recommends for Hopper. A workspace of its own keeps cuBLAS from allocating inside a graph.
constexpr std::size_t kWorkspaceBytes = 32 << 20;

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("CUDA: {} failed: {}.", call, cublasGetStatusString(status));
}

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

void Context::start_cublas() {
  if (capture_stream_ == nullptr) check(cuStreamCreate(&capture_stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  if (cublas_workspace_ == 0) check(cuMemAlloc(&cublas_workspace_, kWorkspaceBytes), "allocating cuBLAS's workspace");
  if (cublas_ == nullptr) check(cublasCreate(&cublas_), "cublasCreate");
}

void Context::multiply(const LibraryProduct& product, std::span<const Address> slots, CUstream stream) {
  start_cublas();
  // Setting the stream resets the workspace.
  check(cublasSetStream(cublas_, stream), "cublasSetStream");
  check(cublasSetWorkspace(cublas_, reinterpret_cast<void*>(cublas_workspace_), kWorkspaceBytes), "cublasSetWorkspace");

  const bool is_single = product.dtype == DType::f32;
  const cudaDataType type = is_single ? CUDA_R_32F : CUDA_R_64F;
  const cublasComputeType_t single = tf32_allowed() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  constexpr float kSingleOne = 1;
  constexpr double kDoubleOne = 1;
  constexpr double kZero = 0;  // its bits are zero as a float too
  const void* one = is_single ? static_cast<const void*>(&kSingleOne) : &kDoubleOne;
  const auto data = [&](const LibraryMatrix& matrix) {
    return reinterpret_cast<void*>(pointer_to(address_of(matrix.location, slots)));
  };
  const auto operation = [](const LibraryMatrix& matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
  const auto& [dtype, batch, rows, columns, depth, a, b, c] = product;
  // cuBLAS is column-major, so it makes the transpose of c from those of b and a.
  check(cublasGemmStridedBatchedEx(cublas_, operation(b), operation(a), narrow(columns), narrow(rows), narrow(depth),
                                   one, data(b), type, narrow(b.pitch), b.batch_stride, data(a), type, narrow(a.pitch),
                                   a.batch_stride, &kZero, data(c), type, narrow(c.pitch), c.batch_stride,
                                   narrow(batch), is_single ? single : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
}

Owned<CUgraph, cuGraphDestroy> Context::capture(const LibraryProduct& product, std::span<const Address> slots) {
  start_cublas();
  check(cuStreamBeginCapture(capture_stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "cuStreamBeginCapture");
  std::exception_ptr error;
  try {
    multiply(product, slots, capture_stream_);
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
