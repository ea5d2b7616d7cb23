#include <cublas_v2.h>

#include "backend/gpu/cuda/libraries.hpp"
#include "core/fail.hpp"
#include "weft/backend/devices.hpp"

namespace weft::detail::gpu::cuda {

namespace {

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("CUDA: {} failed: {}.", call, cublasGetStatusString(status));
}

cudaDataType type_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

/// Half types run on tensor cores, and are summed in float32.
cublasComputeType_t arithmetic_for(DType dtype) {
  if (dtype == DType::f64) return CUBLAS_COMPUTE_64F;
  return dtype == DType::f32 && tf32_allowed() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

class Cublas final : public Library<LibraryProduct> {
 public:
  Cublas() { check(cublasCreate(&handle_), "cublasCreate"); }

  void enqueue(const LibraryProduct& product, const Pointers& pointers, LibraryWorkspace workspace,
               CUstream stream) override {
    // Setting the stream resets the workspace.
    check(cublasSetStream(handle_, stream), "cublasSetStream");
    check(cublasSetWorkspace(handle_, workspace.data, workspace.bytes), "cublasSetWorkspace");

    const auto operation = [](const LibraryMatrix& matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    const auto& [dtype, batch, rows, columns, depth, a, b, c] = product;
    const cudaDataType in = type_of(dtype);
    const cudaDataType out = is_half(dtype) ? CUDA_R_32F : in;
    // cuBLAS is column-major, so it makes the transpose of c from those of b and a.
    check(cublasGemmStridedBatchedEx(handle_, operation(b), operation(a), narrow(columns), narrow(rows), narrow(depth),
                                     one_for(dtype), pointers[1], in, narrow(b.pitch), b.batch_stride, pointers[0], in,
                                     narrow(a.pitch), a.batch_stride, &kZero, pointers[2], out, narrow(c.pitch),
                                     c.batch_stride, narrow(batch), arithmetic_for(dtype), CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
  }

 private:
  cublasHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Library<LibraryProduct>> start_cublas() { return std::make_unique<Cublas>(); }

}  // namespace weft::detail::gpu::cuda
