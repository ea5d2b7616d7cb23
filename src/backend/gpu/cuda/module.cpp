#include "backend/gpu/cuda/module.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "backend/gpu/cuda/nvrtc.hpp"

namespace weft::detail::gpu::cuda {

CudaModule::CudaModule(Context& context, const Source& source, int threads) : context_(context) {
  struct Job {
    std::string text;
    Owned<CUmodule, cuModuleUnload>* kernel;
  };
  // If one fails, the others are unloaded while the context is still in use.
  const Context::Use use(context_);
  decltype(kernels_) kernels;
  std::vector<Job> jobs;
  for (const std::string& name : source.kernel_names()) jobs.push_back({source.text_of(name), &kernels[name]});
  std::ranges::sort(jobs, std::greater(), [](const Job& job) { return job.text.size(); });

  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    const Context::Use own_use(context_);
    for (std::size_t index = next++; index < jobs.size(); index = next++) {
      compile_for_cuda(jobs[index].text, context_.architecture(), [&](const std::string& binary) {
        CUmodule loaded = nullptr;
        check(cuModuleLoadData(&loaded, binary.data()), "cuModuleLoadData");
        jobs[index].kernel->reset(loaded);
      });
    }
  };
  std::vector<std::future<void>> helpers(std::clamp<std::size_t>(jobs.size(), 1, threads) - 1);
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
  kernels_ = std::move(kernels);
}

// This cannot throw, since at exit the driver may be gone already. The kernels may still be queued.
CudaModule::~CudaModule() {
  if (cuCtxPushCurrent(context_.handle()) != CUDA_SUCCESS) return;
  cuStreamSynchronize(context_.stream());
  kernels_.clear();
  cuCtxPopCurrent(nullptr);
}

CUfunction CudaModule::function(const std::string& name) const {
  CUfunction function = nullptr;
  check(cuModuleGetFunction(&function, kernels_.at(name).get(), name.c_str()), "cuModuleGetFunction");
  return function;
}

}  // namespace weft::detail::gpu::cuda
