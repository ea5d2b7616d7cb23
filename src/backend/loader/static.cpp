#include "backend/loader/loader.hpp"
#include "core/fail.hpp"

namespace weft::detail {

// A component links the shared library, so it would bring a second Weft, with its own settings, into the process.
Backend* open_component(Device device) {
  fail("{} is not available: the static library runs on the CPU only. Link the shared one, weft::weft.", device);
}

}  // namespace weft::detail
