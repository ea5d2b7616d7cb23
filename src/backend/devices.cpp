#include "weft/backend/devices.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "backend/backend.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/loader/loader.hpp"

namespace weft {

namespace detail {

namespace {

std::atomic<bool> tf32 = false;

}  // namespace

Backend& backend_for(Device device) {
  if (device.is_cpu()) return cpu::backend();
  static std::mutex mutex;
  // Never destroyed: tensors in static storage may outlive any other object.
  static auto& opened = *new std::map<std::pair<Device::Kind, int>, Backend*>();
  const std::scoped_lock lock(mutex);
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
