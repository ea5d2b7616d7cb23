// Sorting, FFTs and factorisations that stay on the device.

#include "compiler/passes/routines.hpp"
#include "backend/backend.hpp"
#include "compiler/passes/simplify.hpp"
#include "gpu/device.hpp"
#include "ir/compound.hpp"
#include "support/routine_table.hpp"
#include "tensor/compound.hpp"
#include "transform/leaves.hpp"
#include "transform/trace.hpp"

namespace weft::test {
namespace {

bool visits_host(const ManyToMany& f, const Tensors& inputs) {
  const detail::Program traced = simplify(detail::trace(f, detail::specs_of(to_device(inputs, gpu()))).program);
  bool is_found = false;
  for_each_instruction(expand_routines(traced, detail::backend_for(gpu()).target(detail::Effort::replayed)).value(),
                       [&](const detail::Instruction& x) { is_found = is_found || x.op == detail::Op::host; });
  return is_found;
}

TEST(Routines, StayOnTheDeviceAndGiveTheCpusResults) {
  for (const auto& [name, f, inputs] : routine_table()) {
    if (!tries_everything() && name != "cholesky" && name != "sort") continue;
    EXPECT_EQ(visits_host(f, inputs), name.ends_with("eig")) << name;
    EXPECT_TRUE(jit_matches_cpu(f, inputs, tolerance_of(inputs[0].dtype()))) << name;
  }
}

TEST(Routines, TakeTheirTablesIntoLoops) {
  const auto f = [](const Tensors& in) {
    const auto step = [](const Tensor& x) { return std::pair{fft::irfft(0.5 * fft::rfft(x)) + sort(x), x}; };
    return Tensors{scan(step, in[0], 3).first};
  };
  EXPECT_FALSE(visits_host(f, {sample({2, 24})}));
  EXPECT_TRUE(jit_matches_cpu(f, {sample({2, 24})}, 1e-4));
}

TEST(HostOps, MayTakeTheDevicesOwnMemory) {
  const auto f = [](const Tensor& x) {
    detail::HostDefinition host;
    host.name = "doubled";
    host.results = {x.spec()};
    host.takes_device_memory = true;
    host.function = [](std::span<const detail::Array> in, std::span<const detail::Array> out) {
      EXPECT_EQ(in[0].spec.device, gpu());
      const detail::Array twice = detail::host_values("A test", 2 * detail::wrap(in[0]));
      detail::backend_for(gpu()).upload(twice.data(), binding_of(out[0]), twice.bytes());
    };
    return detail::apply_host(host, Tensors{x + 1})[0] + x;
  };
  const Tensor x = tensor<float>({1, 2}).to(gpu());
  EXPECT_TRUE(holds(f(x), {5, 8}));
  EXPECT_TRUE(holds(jit(f)(x), {5, 8}));
}

TEST(Routines, LeaveOneLargeMatrixToTheCpu) {
  const auto f = [](const Tensors& in) { return Tensors{linalg::cholesky(in[0])}; };
  EXPECT_TRUE(visits_host(f, {ones({100, 100})}));
  EXPECT_FALSE(visits_host(f, {ones({100, 100, 100})}));
}

}  // namespace
}  // namespace weft::test
