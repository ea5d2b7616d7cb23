// Times exported C beside an Executable of the same function.
//
// Usage: weft_bench_exported FOLDER COMPILER. The compiler's command includes its options.

#include <dlfcn.h>
#include <fmt/core.h>

#include <weft/export.hpp>

#include "programs/arm.hpp"
#include "timing.hpp"

namespace {

using namespace weft;

struct Builder {
  std::string folder, compiler;

  /// `f` takes the weights and one vector, and gives one tensor.
  template <class T>
  void compare(const std::string& name, const auto& f, const auto& weights, std::int64_t length) const {
    const Tensor x = random::normal(random::key(1), {length}, dtype_of<T>);
    const std::string stem = folder + "/" + name;
    export_c(stem + ".c", f, weights, x);
    const bench::Step build = [&] {
      if (std::system(fmt::format("{0} -std=c99 -shared -fPIC {1}.c -o {1}.so -lm", compiler, stem).c_str()) != 0)
        throw Error("The compiler failed.");
      return Tensor();
    };
    const double building = bench::seconds_per_step(build, 1);
    const auto exported = reinterpret_cast<int (*)(const T*, T*, void*)>(
        ::dlsym(::dlopen((stem + ".so").c_str(), RTLD_NOW), name.c_str()));

    Executable compiled = compile(f, weights, x);
    const std::vector<T> in = x.to_vector<T>();
    std::vector<T> from_c(compiled.outputs()[0].shape.elements()), from_weft = from_c;
    std::vector<double> workspace(1 << 20);
    constexpr int kCalls = 100;
    const auto repeated = [](auto call) -> bench::Step {
      return [=] {
        for (int count = 0; count < kCalls; ++count) call();
        return Tensor();
      };
    };
    const std::vector<double> seconds =
        bench::median_seconds_in_turns({repeated([&] { exported(in.data(), from_c.data(), workspace.data()); }),
                                        repeated([&] { compiled.run({in}, {from_weft}).check(); })});
    if (!(max(abs(tensor(from_c) - tensor(from_weft))).template item<double>() < 1e-4))
      throw Error(name + " disagrees.");
    fmt::print("| `{}` | {:.0f} | {:.2f} | {:.1f} |\n", name, seconds[0] / kCalls * 1e9, seconds[0] / seconds[1],
               building);
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const Builder builder{argv[1], argv[2]};
  fmt::print("| Function | Exported C, ns | Over an Executable's time | Build, s |\n|---|---|---|---|\n");

  programs::Random random;
  const programs::arm::Arm arm = programs::arm::make_arm(random);
  const auto torques = [](const programs::arm::Arm& own, const Tensor& x) {
    const Tensor joints = reshape(x, {3, programs::arm::kLinks});
    return programs::arm::torques(own, joints[0], joints[1], joints[2]);
  };
  builder.compare<double>("arm", torques, arm, 3 * programs::arm::kLinks);

  const auto time_network = [&](const std::string& name, const nn::Chain& model, std::int64_t inputs,
                                bool wants_jacobian) {
    const auto f = [&](const Tree& params, const Tensor& x) {
      const auto own = [&](const Tensor& at) { return model(at, params, {}).first; };
      return wants_jacobian ? jacobian(own)(x) : own(x);
    };
    builder.compare<float>(name, f, nn::setup(random::key(0), model).params, inputs);
  };
  const nn::Chain small{nn::Dense(4, 32, tanh), nn::Dense(32, 32, tanh), nn::Dense(32, 1)};
  const nn::Chain wide{nn::Dense(17, 128, tanh), nn::Dense(128, 128, tanh), nn::Dense(128, 128, tanh),
                       nn::Dense(128, 6)};
  time_network("small_mlp", small, 4, false);
  time_network("wide_mlp", wide, 17, false);
  time_network("wide_jacobian", wide, 17, true);
  builder.compare<double>(
      "wide_jacobian_f64",
      [&](const Tree& params, const Tensor& x) {
        return jacobian([&](const Tensor& at) { return wide(at, params, {}).first; })(x);
      },
      nn::setup(random::key(0), wide, {.dtype = DType::f64}).params, 17);
  time_network("odd_mlp", {nn::Dense(37, 101, relu), nn::Dense(101, 53, sigmoid), nn::Dense(53, 7)}, 37, false);
}
