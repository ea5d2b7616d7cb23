// The pass that gives each example a GPU thread. Its result is an ordinary loop, so the CPU can run it.

#include "compiler/loops/threads.hpp"

#include <utility>

#include "backend/compiled.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"
#include "ir/verify.hpp"
#include "support/checks.hpp"
#include "support/random_simulation.hpp"
#include "tensor/node.hpp"
#include "transform/leaves.hpp"
#include "transform/trace.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// As the compiler does, it goes on into the loops that it leaves. The loops that it makes lose their Residence.
detail::Program with_threads(const detail::Program& given) {
  const detail::Program simple = optimise_loops(simplify(given));
  detail::Program program = give_examples_threads(simple, {.resident_groups = 4}).value_or(simple);
  verify(program, "threads");
  for (detail::Instruction& instruction : program.code) {
    if (instruction.op != detail::Op::loop) continue;
    const auto loop = std::make_shared<detail::LoopDefinition>(definition(instruction));
    if (std::exchange(loop->residence, detail::Residence::none) == detail::Residence::none)
      loop->body = with_threads(loop->body);
    instruction.attributes = detail::SharedDefinition(loop);
  }
  return program;
}

Tensors run_on_cpu(const detail::Program& program, const Tensors& inputs) {
  const detail::Compiled compiled(program, Device::cpu(), {}, detail::Effort::replayed);
  Tensors results;
  for (const detail::Array& result :
       compiled.run(std::array{&detail::node_of(inputs[0]).value, &detail::node_of(inputs[1]).value}))
    results.push_back(detail::wrap(result));
  return results;
}

TEST(ThreadsPass, GiveWhatTheWholeBatchGives) {
  const std::vector<std::uint64_t> seeds = program_seeds(80);
  std::size_t changed = 0;
  for (const std::uint64_t seed : seeds) {
    const auto [f, inputs, tolerance] = make_random_simulation(seed);
    const detail::Program program = optimise_loops(simplify(detail::trace(f, detail::specs_of(inputs)).program));
    changed += give_examples_threads(program, {.resident_groups = 4}) ? 1 : 0;
    EXPECT_TRUE(all_close(run_on_cpu(with_threads(program), inputs), run_on_cpu(program, inputs), tolerance))
        << "WEFT_TEST_SEEDS=" << seed;
  }
  EXPECT_GE(changed, seeds.size() / 2);
}

TEST(ThreadsPass, LeaveWideLayersToTheWholeDevice) {
  const auto loss = [](const Tensors& in) { return mean(square(matmul(tanh(matmul(in[0], in[1])), in[2]))); };
  const std::array specs{Spec{{4096, 4}}, Spec{{4, 64}}, Spec{{64, 2}}};
  EXPECT_FALSE(give_examples_threads(simplify(detail::trace(grad(loss), specs).program), {.resident_groups = 4}));
}

}  // namespace
}  // namespace weft::test
