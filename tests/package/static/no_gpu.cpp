// This runs before the library's own initialisers would, since the linker puts the program's first.

#include <cstdlib>
#include <iostream>
#include <weft/backend/devices.hpp>
#include <weft/ops/creation.hpp>
#include <weft/ops/math.hpp>

namespace {

bool refuses_a_gpu() {
  try {
    weft::exp(weft::tensor({1.0, 2.0})).to(weft::Device::opencl());
    return false;
  } catch (const weft::Error& error) {
    std::cout << error.what() << '\n';
    return std::string_view(error.what()).find("static library") != std::string_view::npos;
  }
}

[[maybe_unused]] const bool kChecked = refuses_a_gpu() || (std::abort(), false);

}  // namespace
