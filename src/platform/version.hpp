#pragma once

// A component shares internal types with the library, and their layout may change in any release. So the two must have
// exactly the same version, although programs need only the same minor version.

#include "platform/fail.hpp"

/// The version of the library that is loaded. Its name and type must never change.
extern "C" const char* weft_version();

namespace weft::detail {

/// The version of the code that includes this. A test holds it equal to the one in CMakeLists.txt.
constexpr const char* kVersion = "0.1.0";

/// A component calls this before it uses anything else of the library.
inline void require_library_version(std::string_view component, std::string_view library_version) {
  if (library_version == kVersion) return;
  fail("{} is from Weft {}, but the library that is loaded is Weft {}. Install both from one build.", component,
       kVersion, library_version);
}

}  // namespace weft::detail
