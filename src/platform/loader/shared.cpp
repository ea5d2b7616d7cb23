#include <dlfcn.h>

#include "platform/fail.hpp"
#include "platform/loader/loader.hpp"
#include "platform/version.hpp"

namespace weft::detail {

void* load_component(const char* file, const char* entry, std::string_view feature, std::string_view needs) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, entry) : nullptr;
  if (address == nullptr) {
    fail("{} is not available: {}. It needs a Weft {} that was built with {}.", feature, dlerror(), kVersion, needs);
  }
  return address;
}

}  // namespace weft::detail
