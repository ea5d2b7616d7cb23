// Usage: weft_other_version opencl|distributed
// Makes the library report another version, uses that component, and prints the error.

#include <iostream>

#include "weft/backend/devices.hpp"
#include "weft/core/error.hpp"
#include "weft/distributed/world.hpp"

// A program's own definition takes the place of the library's.
extern "C" const char* weft_version() { return "0.0.1"; }

int main(int argc, char** argv) {
  const std::string_view component = argc > 1 ? argv[1] : "";
  try {
    if (component == "opencl") weft::describe(weft::Device::opencl());
#if defined(WEFT_HAS_MPI)
    if (component == "distributed") weft::distributed::World().barrier();
#endif
  } catch (const weft::Error& error) {
    std::cout << error.what() << '\n';
  }
}
