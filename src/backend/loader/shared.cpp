#include <dlfcn.h>

#include "backend/loader/loader.hpp"
#include "core/fail.hpp"

namespace weft::detail {

Backend* open_component(Device device) {
  const bool is_cuda = device.kind() == Device::Kind::cuda;
  void* library = dlopen(is_cuda ? "libweft_cuda.so" : "libweft_opencl.so", RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "weft_open_backend") : nullptr;
  if (entry == nullptr) {
    fail("{} is not available: {}. It needs a Weft that was built with WEFT_BUILD_GPU and {}.", device, dlerror(),
         is_cuda ? "the CUDA toolkit, and NVIDIA's driver" : "OpenCL and CLBlast, and an OpenCL driver");
  }
  return reinterpret_cast<OpenBackend*>(entry)(device.index());
}

}  // namespace weft::detail
