// Usage: weft_gpu_tests [GoogleTest's options] DEVICE

#include "gpu/device.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace weft::test {

namespace {

Device chosen;

}  // namespace

Device gpu() { return chosen; }

bool tries_everything() { return gpu().kind() == Device::Kind::cuda || std::getenv("WEFT_TEST_LONG") != nullptr; }

testing::AssertionResult eager_matches_cpu(const ManyToMany& f, const Tensors& inputs, double tolerance) {
  return all_close(f(to_device(inputs, gpu())), f(inputs), tolerance);
}

testing::AssertionResult jit_matches_cpu(const ManyToMany& f, const Tensors& inputs, double tolerance) {
  return all_close(jit(f)(to_device(inputs, gpu())), f(inputs), tolerance);
}

}  // namespace weft::test

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  weft::test::chosen = weft::Device::parse(argc > 1 ? argv[1] : "cuda");
  try {
    std::cout << weft::describe(weft::test::chosen) << '\n';
  } catch (const weft::Error& error) {
    std::cout << "No test ran. " << error.what() << '\n';
    return kSkipped;
  }
  const int status = RUN_ALL_TESTS();
  // Oclgrind frees its thread-local state before the kernels that Weft caches, and then writes to it as they are
  // released.
  if (std::getenv("OCLGRIND_BUILD_OPTIONS") != nullptr) {
    std::fflush(nullptr);
    std::quick_exit(status);
  }
  return status;
}
