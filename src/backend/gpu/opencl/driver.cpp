#include <algorithm>

#include "backend/gpu/opencl/api.hpp"
#include "platform/version.hpp"

namespace weft::detail::gpu::opencl {

namespace {

template <class T>
T device_info(cl_device_id device, cl_device_info name) {
  T value{};
  check(clGetDeviceInfo(device, name, sizeof(T), &value, nullptr), "clGetDeviceInfo");
  return value;
}

/// Those of every platform, GPUs first. A platform that cannot list its devices has none.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    devices.resize(devices.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr),
          "clGetDeviceIDs");
  }
  const auto is_gpu = [](cl_device_id device) {
    return (device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  };
  std::vector<cl_device_id> gpus_first;
  std::ranges::copy_if(devices, std::back_inserter(gpus_first), is_gpu);
  std::ranges::remove_copy_if(devices, std::back_inserter(gpus_first), is_gpu);
  return gpus_first;
}

Queue open_queue(int index) {
  const std::vector<cl_device_id> devices = all_devices();
  if (index < 0 || index >= std::ssize(devices)) {
    fail("{} is not available: the installed OpenCL drivers offer {} device(s).", Device::opencl(index),
         devices.size());
  }
  cl_device_id device = devices[index];
  if (const auto threads = device_info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE); threads < kThreads) {
    fail("{} is not available: its work groups have {} items, and Weft needs {}.", Device::opencl(index), threads,
         kThreads);
  }
  cl_context context = create("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  return {device, context, create("clCreateCommandQueue", clCreateCommandQueue, context, device, 0)};
}

class OpenClDriver final : public Driver {
 public:
  explicit OpenClDriver(int index)
      : queue_(open_queue(index)),
        facts_{text_info(clGetDeviceInfo, queue_.device, CL_DEVICE_NAME),
               kOpenCl,
               device_info<cl_uint>(queue_.device, CL_DEVICE_MAX_COMPUTE_UNITS),
               {.reach = kClBlastReach},
               has_float64(queue_),
               static_cast<std::int64_t>(device_info<cl_ulong>(queue_.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE))},
        device_report_{reinterpret_cast<std::byte*>(create("clCreateBuffer", clCreateBuffer, queue_.context,
                                                           CL_MEM_COPY_HOST_PTR, sizeof(Report), report_.data()))} {
    facts_.device = Device::opencl(index);
  }

  const DeviceFacts& facts() const override { return facts_; }

  std::byte* allocate(std::int64_t bytes) override {
    cl_int status = CL_SUCCESS;
    Owned<cl_mem, clReleaseMemObject> owned(clCreateBuffer(queue_.context, CL_MEM_READ_WRITE, bytes, nullptr, &status));
    // Drivers may put off finding the memory until it is first used.
    cl_mem memory = owned.get();
    if (status == CL_SUCCESS) {
      status = clEnqueueMigrateMemObjects(queue_.queue, 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr,
                                          nullptr);
    }
    if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
        status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) {
      return nullptr;
    }
    check(status, "clCreateBuffer");
    return reinterpret_cast<std::byte*>(owned.release());
  }

  void free(std::byte* base) override { check(clReleaseMemObject(memory_of({base})), "clReleaseMemObject"); }

  void upload(const std::byte* source, Address to, std::int64_t bytes) override {
    check(clEnqueueWriteBuffer(queue_.queue, memory_of(to), CL_TRUE, to.offset, bytes, source, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }

  void download(Address from, std::byte* destination, std::int64_t bytes) override {
    check(clEnqueueReadBuffer(queue_.queue, memory_of(from), CL_TRUE, from.offset, bytes, destination, 0, nullptr,
                              nullptr),
          "clEnqueueReadBuffer");
  }

  void synchronize() override { check(clFinish(queue_.queue), "clFinish"); }

  std::shared_ptr<Module> build(const Source& source) override { return build_module(queue_, source.whole_text()); }

  std::unique_ptr<Sequence> prepare(std::shared_ptr<Module> module, std::vector<Launch> launches,
                                    Effort /*effort*/) override {
    return make_sequence(queue_, *module, std::move(launches));
  }

  Address report_address() const override { return device_report_; }

  void request_report() override {
    cl_event event = nullptr;
    check(clEnqueueReadBuffer(queue_.queue, memory_of(device_report_), CL_FALSE, 0, sizeof(Report), report_.data(), 0,
                              nullptr, &event),
          "clEnqueueReadBuffer");
    reported_.reset(event);
  }

  Report take_report() override {
    cl_event event = reported_.get();
    check(clWaitForEvents(1, &event), "clWaitForEvents");
    constexpr std::array<std::byte, sizeof(Report)> kZero{};
    if (report_[0] != 0) upload(kZero.data(), device_report_, kZero.size());
    return report_;
  }

 private:
  Queue queue_;
  DeviceFacts facts_;
  Report report_{};
  Address device_report_;
  Owned<cl_event, clReleaseEvent> reported_;
};

}  // namespace

extern "C" Backend* weft_open_device(const char* library_version, int index) {
  require_library_version("libweft_opencl", library_version);
  return make_backend(Device::opencl(index), std::make_unique<OpenClDriver>(index));
}

}  // namespace weft::detail::gpu::opencl
