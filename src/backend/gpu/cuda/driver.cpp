#include <cstdlib>
#include <utility>

#include "backend/gpu/cuda/module.hpp"
#include "backend/gpu/cuda/nvrtc.hpp"
#include "backend/gpu/cuda/sequence.hpp"
#include "platform/version.hpp"
#include "weft/backend/threads.hpp"

namespace weft::detail::gpu::cuda {

namespace {

/// Whether to use the kernels and the libraries that have never run on an NVIDIA GPU.
bool wants_untried() {
  const char* setting = std::getenv("WEFT_CUDA_UNTRIED");
  const std::string_view choice = setting != nullptr ? setting : "";
  return !choice.empty() && choice != "off" && choice != "0";
}

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int index) : context_(index) {
    require_nvrtc_target(context_.architecture());
    std::array<char, 256> name{};
    check(cuDeviceGetName(name.data(), name.size(), context_.device()), "cuDeviceGetName");
    facts_ = {name.data(),
              kCuda,
              context_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
              {.multiply_halves = context_.architecture() >= 80, .convolve = kHasCudnn}};
    facts_.device = Device::cuda(index);
    facts_.stays_on_device = is_untried_;
    facts_.has_collective = kHasNccl && is_untried_;

    // The report is host memory that the device writes directly, so reading it puts no copy in the stream.
    const Context::Use use(context_);
    void* memory = nullptr;
    check(cuMemHostAlloc(&memory, sizeof(Report), CU_MEMHOSTALLOC_DEVICEMAP), "cuMemHostAlloc");
    report_ = new (memory) Report{};
    check(cuMemHostGetDevicePointer(&device_report_, memory, 0), "cuMemHostGetDevicePointer");
    check(cuEventCreate(&reported_, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  }

  const DeviceFacts& facts() const override { return facts_; }

  std::byte* allocate(std::int64_t bytes) override {
    const Context::Use use(context_);
    CUdeviceptr pointer = 0;
    const CUresult result = cuMemAlloc(&pointer, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "cuMemAlloc");
    return reinterpret_cast<std::byte*>(pointer);
  }

  void free(std::byte* base) override {
    const Context::Use use(context_);
    check(cuMemFree(pointer_to({base})), "cuMemFree");
  }

  /// The driver has copied pageable memory by the time that the call returns.
  void upload(const std::byte* source, Address destination, std::int64_t bytes) override {
    const Context::Use use(context_);
    check(cuMemcpyHtoDAsync(pointer_to(destination), source, bytes, context_.stream()), "cuMemcpyHtoDAsync");
  }

  void download(Address source, std::byte* destination, std::int64_t bytes) override {
    const Context::Use use(context_);
    check(cuMemcpyDtoHAsync(destination, pointer_to(source), bytes, context_.stream()), "cuMemcpyDtoHAsync");
    synchronize();
  }

  void synchronize() override {
    const Context::Use use(context_);
    check(cuStreamSynchronize(context_.stream()), "cuStreamSynchronize");
  }

  std::shared_ptr<Module> build(const Source& source) override {
    return std::make_shared<CudaModule>(context_, source, is_untried_ ? num_threads() : 1);
  }

  std::unique_ptr<Sequence> prepare(std::shared_ptr<Module> module, std::vector<Launch> launches,
                                    Effort effort) override {
    return make_sequence(context_, std::move(module), std::move(launches), effort);
  }

  std::unique_ptr<Collective> connect([[maybe_unused]] const Ranks& ranks) override {
    if constexpr (kHasNccl) return start_nccl(context_, ranks);
    return nullptr;
  }

  Address report_address() const override { return {reinterpret_cast<std::byte*>(device_report_)}; }
  void request_report() override {
    const Context::Use use(context_);
    check(cuEventRecord(reported_, context_.stream()), "cuEventRecord");
  }
  Report take_report() override {
    const Context::Use use(context_);
    check(cuEventSynchronize(reported_), "cuEventSynchronize");
    return std::exchange(*report_, {});
  }

 private:
  bool is_untried_ = wants_untried();
  Context context_;
  DeviceFacts facts_{};
  Report* report_ = nullptr;
  CUdeviceptr device_report_ = 0;
  CUevent reported_ = nullptr;
};

}  // namespace

extern "C" Backend* weft_open_device(const char* library_version, int index) {
  require_library_version("libweft_cuda", library_version);
  return make_backend(Device::cuda(index), std::make_unique<CudaDriver>(index));
}

}  // namespace weft::detail::gpu::cuda
