#include "platform/fail.hpp"
#include "platform/loader/loader.hpp"

namespace weft::detail {

// A component links the shared library, so it would bring a second Weft, with its own settings, into the process.
void* load_component(const char* /*file*/, const char* /*entry*/, std::string_view feature,
                     std::string_view /*needs*/) {
  fail("{} is not available: the static library runs on the CPU only. Link the shared one, weft::weft.", feature);
}

}  // namespace weft::detail
