#include <cudnn.h>

#include <algorithm>

#include "backend/gpu/cuda/context.hpp"
#include "core/fail.hpp"
#include "weft/backend/devices.hpp"

namespace weft::detail::gpu::cuda {

namespace {

void check(cudnnStatus_t status, std::string_view call) {
  if (status != CUDNN_STATUS_SUCCESS) fail("CUDA: {} failed: {}.", call, cudnnGetErrorString(status));
}

template <class Handle, auto Destroy>
Owned<Handle, Destroy> create(cudnnStatus_t (*function)(Handle*)) {
  Handle handle = nullptr;
  check(function(&handle), "creating a cuDNN descriptor");
  return Owned<Handle, Destroy>(handle);
}

/// A convolution in cuDNN's terms. It has two axes unless it needs three.
class Descriptors {
 public:
  explicit Descriptors(const SlidingWindow& sliding)
      : type_(sliding.dtype == DType::f32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE),
        first_axis_(sliding.image[kLeadingAxes] == 1 && sliding.window[0] == WindowAxis() ? 1 : 0) {
    describe(x.get(), sliding.image);
    describe(y.get(), sliding.response);
    const int groups = static_cast<int>(sliding.image[1]);
    std::vector filter{groups * static_cast<int>(sliding.response[2]), static_cast<int>(sliding.image[2])};
    std::vector<int> padding;
    std::vector<int> strides;
    std::vector<int> dilations;
    for (const WindowAxis& axis : std::span(sliding.window).subspan(first_axis_)) {
      filter.push_back(axis.size);
      padding.push_back(axis.before);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
    }
    const int rank = kMaxWindowRank - first_axis_;
    check(cudnnSetFilterNdDescriptor(w.get(), type_, CUDNN_TENSOR_NCHW, rank + 2, filter.data()),
          "cudnnSetFilterNdDescriptor");
    check(cudnnSetConvolutionNdDescriptor(window.get(), rank, padding.data(), strides.data(), dilations.data(),
                                          CUDNN_CROSS_CORRELATION, type_),
          "cudnnSetConvolutionNdDescriptor");
    check(cudnnSetConvolutionGroupCount(window.get(), groups), "cudnnSetConvolutionGroupCount");
    // cuDNN's default is TF32.
    const bool is_exact = sliding.dtype == DType::f32 && !tf32_allowed();
    check(cudnnSetConvolutionMathType(window.get(), is_exact ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH),
          "cudnnSetConvolutionMathType");
  }

  using Tensor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;
  Tensor x = create<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>(cudnnCreateTensorDescriptor);
  Tensor y = create<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>(cudnnCreateTensorDescriptor);
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> w =
      create<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor>(cudnnCreateFilterDescriptor);
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> window =
      create<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);

 private:
  void describe(cudnnTensorDescriptor_t tensor, const Shape& shape) const {
    std::vector sizes{static_cast<int>(shape[0]), static_cast<int>(shape[1] * shape[2])};
    sizes.insert(sizes.end(), shape.begin() + kLeadingAxes + first_axis_, shape.end());
    check(cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NCHW, type_, static_cast<int>(sizes.size()), sizes.data()),
          "cudnnSetTensorNdDescriptorEx");
  }

  cudnnDataType_t type_;
  int first_axis_;
};

class Cudnn final : public Library<SlidingWindow> {
 public:
  Cudnn() { check(cudnnCreate(&handle_), "cudnnCreate"); }

  void enqueue(const SlidingWindow& sliding, const Pointers& pointers, LibraryWorkspace workspace,
               CUstream stream) override {
    check(cudnnSetStream(handle_, stream), "cudnnSetStream");
    const Descriptors as(sliding);
    const std::pair x{as.x.get(), pointers[0]};
    const std::pair w{as.w.get(), pointers[1]};
    const std::pair y{as.y.get(), pointers[2]};

    // Takes the first of cuDNN's suggestions that fits the workspace and gives the same bits at every run.
    const auto run = [&]<class Choice>(Choice /*kind*/, auto suggest, auto convolve, auto a, auto b, auto result) {
      std::array<Choice, 16> choices{};
      int count = 0;
      check(suggest(handle_, a.first, b.first, as.window.get(), result.first, choices.size(), &count, choices.data()),
            "choosing cuDNN's algorithm");
      const auto choice = std::find_if(choices.begin(), choices.begin() + count, [&](const Choice& candidate) {
        return candidate.status == CUDNN_STATUS_SUCCESS && candidate.memory <= workspace.bytes &&
               candidate.determinism == CUDNN_DETERMINISTIC;
      });
      // Algorithm 0 needs no workspace, but for gradients the order of its sums varies.
      const auto algorithm = choice != choices.begin() + count ? choice->algo : decltype(Choice::algo){};
      check(convolve(handle_, one_for(sliding.dtype), a.first, a.second, b.first, b.second, as.window.get(), algorithm,
                     workspace.data, workspace.bytes, &kZero, result.first, result.second),
            "cuDNN's convolution");
    };
    if (sliding.op == Op::conv) {
      run(cudnnConvolutionFwdAlgoPerf_t(), cudnnGetConvolutionForwardAlgorithm_v7, cudnnConvolutionForward, x, w, y);
    } else if (sliding.op == Op::conv_input) {
      run(cudnnConvolutionBwdDataAlgoPerf_t(), cudnnGetConvolutionBackwardDataAlgorithm_v7,
          cudnnConvolutionBackwardData, w, y, x);
    } else {
      run(cudnnConvolutionBwdFilterAlgoPerf_t(), cudnnGetConvolutionBackwardFilterAlgorithm_v7,
          cudnnConvolutionBackwardFilter, x, y, w);
    }
  }

 private:
  cudnnHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Library<SlidingWindow>> start_cudnn() { return std::make_unique<Cudnn>(); }

}  // namespace weft::detail::gpu::cuda
