#include "backend/gpu/cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "backend/gpu/generator/dialect.hpp"
#include "core/fail.hpp"
#include "platform/kernel_cache.hpp"

namespace weft::detail::gpu {

namespace {

void check(nvrtcResult result, std::string_view call) {
  if (result != NVRTC_SUCCESS) fail("CUDA: {} failed: {}.", call, nvrtcGetErrorString(result));
}

}  // namespace

void require_nvrtc_target(int architecture) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  if (std::ranges::count(known, architecture) > 0) return;
  fail(
      "CUDA is not available: the GPU is an sm_{}, but this NVRTC compiles only for sm_{}. Use a CUDA toolkit that "
      "knows the GPU.",
      architecture, fmt::join(known, ", sm_"));
}

void compile_for_cuda(const std::string& source, int architecture,
                      const std::function<void(const std::string&)>& load) {
  const std::string text = std::string(kCuda.prelude) + source;
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  // Without contraction a value is the same each time that it is computed, which `x == max(x)` relies on.
  const std::array options{target.c_str(), "--fmad=false", "-w"};
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor), "nvrtcVersion");

  const auto compile = [&] {
    nvrtcProgram program = nullptr;
    check(nvrtcCreateProgram(&program, text.c_str(), "weft.cu", 0, nullptr, nullptr), "nvrtcCreateProgram");
    const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, &nvrtcDestroyProgram);
    const auto read = [&](auto get_size, auto get_bytes) {
      std::size_t size = 0;
      check(get_size(program, &size), "reading NVRTC's output");
      std::string bytes(size, '\0');
      check(get_bytes(program, bytes.data()), "reading NVRTC's output");
      return bytes;
    };
    if (nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
      fail("CUDA: NVRTC {}.{} could not compile a kernel for sm_{}:\n{}", major, minor, architecture,
           read(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
    }
    std::string binary = read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
    load(binary);
    return binary;
  };
  load_or_compile(fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), text), compile, load);
}

}  // namespace weft::detail::gpu
