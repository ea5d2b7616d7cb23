// Usage: weft_gpu_tests [GoogleTest's options] DEVICE

#include "gpu/device.hpp"

#include <iostream>

namespace weft::test {

namespace {

Device chosen;

}  // namespace

Device gpu() { return chosen; }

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
  return RUN_ALL_TESTS();
}
