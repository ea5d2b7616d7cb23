#include "weft/backend/devices.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "backend/backend.hpp"
#include "backend/cpu/runtime/cpu_backend.hpp"
#include "core/fail.hpp"
#include "core/lifetime.hpp"
#include "platform/loader/loader.hpp"
#include "platform/process.hpp"
#include "platform/version.hpp"

namespace weft {

namespace detail {

namespace {

std::atomic<bool> tf32 = false;

// A GPU's driver does not survive `fork`, and another thread may have held the mutex.
constinit std::mutex opening;
constinit std::atomic<bool> has_asked_for_gpu = false;
constinit std::atomic<bool> has_inherited_gpu = false;
[[maybe_unused]] const int kChildKnowsOfGpu =
    on_fork(nullptr, nullptr, [] { has_inherited_gpu = has_asked_for_gpu.load(); });

Backend* open_component(Device device) {
  const bool is_cuda = device.kind() == Device::Kind::cuda;
  void* entry = load_component(is_cuda ? "libweft_cuda.so" : "libweft_opencl.so", "weft_open_device", to_string(device),
                               is_cuda ? "WEFT_BUILD_GPU and the CUDA toolkit, and NVIDIA's driver"
                                       : "WEFT_BUILD_GPU and OpenCL and CLBlast, and an OpenCL driver");
  return reinterpret_cast<OpenDevice*>(entry)(weft_version(), device.index());
}

}  // namespace

bool is_child_of_gpu_user() { return has_inherited_gpu.load(std::memory_order_relaxed); }

void refuse_inherited_gpu() {
  if (is_child_of_gpu_user())
    fail("A child of fork cannot use a GPU if its parent has. Fork first, or start a new process.");
}

Backend& backend_for(Device device) {
  if (device.is_cpu()) return cpu::backend();
  refuse_inherited_gpu();
  has_asked_for_gpu = true;
  auto& opened = immortal([] { return std::map<std::pair<Device::Kind, int>, Backend*>(); });
  const std::scoped_lock lock(opening);
  Backend*& backend = opened[{device.kind(), device.index()}];
  if (backend == nullptr) backend = open_component(device);
  return *backend;
}

}  // namespace detail

bool is_available(Device device) {
  try {
    detail::backend_for(device);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string describe(Device device) { return detail::backend_for(device).description(); }

void synchronize(Device device) { detail::backend_for(device).synchronize(); }

void allow_tf32(bool allowed) { detail::tf32 = allowed; }

bool tf32_allowed() { return detail::tf32; }

}  // namespace weft
