#include "backend/gpu/cuda/nvrtc.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>

#include "backend/gpu/generator/dialect.hpp"
#include "support/checks.hpp"

namespace weft::detail::gpu {
namespace {

/// The sources in the kernel cache that the OpenCL tests filled.
std::vector<std::string> opencl_sources() {
  std::vector<std::string> sources;
  const char* cache = std::getenv("WEFT_CACHE_DIR");
  if (cache == nullptr) return sources;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(cache) / "kernels")) {
    std::string key;
    std::getline(std::ifstream(entry.path()), key, '\0');
    const std::size_t prelude = key.find(kOpenCl.prelude);
    if (prelude != std::string::npos) sources.push_back(key.substr(prelude + kOpenCl.prelude.size()));
  }
  return sources;
}

TEST(Nvrtc, RefusesAGpuThatItCannotTarget) {
  EXPECT_NO_THROW(require_nvrtc_target(90));
  EXPECT_ERROR(require_nvrtc_target(20), "not available", "sm_20", "sm_90");
  EXPECT_ERROR(require_nvrtc_target(990), "sm_990");
}

TEST(Nvrtc, CompilesEveryKernelThatRanOnOpenClForHopper) {
  const std::vector<std::string> sources = opencl_sources();
  ASSERT_GT(sources.size(), 100) << "Run this through CTest, which runs the OpenCL tests first.";
  const auto compile_half = [&](std::size_t first) {
    for (std::size_t index = first; index < sources.size(); index += 2) {
      std::string binary;
      compile_for_cuda(sources[index], 90, [&](const std::string& made) { binary = made; });
      EXPECT_TRUE(binary.starts_with("\177ELF"));
    }
  };
  std::future<void> other = std::async(std::launch::async, compile_half, 1);
  compile_half(0);
  other.get();
}

}  // namespace
}  // namespace weft::detail::gpu
