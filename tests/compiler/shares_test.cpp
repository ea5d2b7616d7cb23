#include "compiler/loops/shares.hpp"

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

class SharedLoops : public testing::Test {
 protected:
  static detail::Program traced(const auto& f, const Tensors& inputs) {
    return optimise_loops(simplify(detail::trace(f, detail::specs_of(inputs)).program));
  }

  /// Shares whatever can be, however small.
  static detail::Program shared(const detail::Program& program, int threads, double most_work = 1e9) {
    const detail::Target eager{
        .threads = threads, .least_share_work = 1, .least_share_rows = 1, .most_share_work = most_work};
    detail::Program result = share_loops(program, eager).value_or(program);
    verify(result, "shares");
    return result;
  }

  static std::int64_t count_shared(const detail::Program& program) {
    return std::ranges::count_if(program.code, [](const detail::Instruction& instruction) {
      return instruction.op == detail::Op::loop && definition(instruction).is_parallel;
    });
  }

  static Tensors run(const detail::Program& program, const Tensors& inputs) {
    std::vector<const detail::Array*> arrays;
    for (const Tensor& input : inputs) arrays.push_back(&detail::node_of(input).value);
    Tensors results;
    for (const detail::Array& result :
         detail::Compiled(program, Device::cpu(), {}, detail::Effort::replayed).run(arrays))
      results.push_back(detail::wrap(result));
    return results;
  }

  /// Of a recurrence with a weight, an input at each step, and a context that each row keeps.
  static Tensors gradients(const Tensors& in, bool of_context) {
    const auto loss = [&](const Tensors& own) {
      const auto step = [&](const Tensor& h, const Tensor& x) {
        const Tensor next = tanh(matmul(h, own[0]) + x + (of_context ? own[2] : in[2]));
        return std::pair{next, square(next)};
      };
      const auto [last, all] = scan(step, zeros_like(in[2]), own[1]);
      return sum(last) + mean(all);
    };
    return grad(loss)(in);
  }
};

TEST_F(SharedLoops, GiveWhatTheWholeBatchGives) {
  const std::vector<std::uint64_t> seeds = program_seeds(240);
  std::int64_t changed = 0;
  for (const std::uint64_t seed : seeds) {
    const auto [f, inputs, tolerance] = make_random_simulation(seed);
    const detail::Program whole = traced(f, inputs);
    const detail::Program parts = shared(whole, 2 + static_cast<int>(seed % 30));
    if (count_shared(parts) == 0) continue;
    ++changed;
    EXPECT_TRUE(all_close(run(parts, inputs), run(whole, inputs), tolerance)) << "WEFT_TEST_SEEDS=" << seed;
  }
  EXPECT_GE(changed, std::ssize(seeds) / 60);
}

TEST_F(SharedLoops, TakeARecurrenceAndItsGradientWhateverSizesCoincide) {
  for (const auto& [rows, width, of_context] :
       {std::tuple{12, 5, false}, {12, 5, true}, {6, 6, false}, {6, 12, true}, {12, 6, false}}) {
    const auto keys = random::split<3>(random::key(rows + width));
    const Tensors inputs{random::normal(keys[0], {width, width}) / width, random::normal(keys[1], {rows, rows, width}),
                         random::normal(keys[2], {rows, width})};
    const auto f = [of_context](const Tensors& in) { return gradients(in, of_context); };
    const detail::Program parts = shared(traced(f, inputs), 3, 2);
    // Where every axis has one size, a loop may stay whole.
    EXPECT_GE(count_shared(parts), rows == width ? 1 : 2) << rows << " by " << width;
    EXPECT_TRUE(all_close(run(parts, inputs), f(inputs), 1e-4)) << rows << " by " << width;
  }
}

TEST_F(SharedLoops, LeaveRowsThatMeetAndChecksThatMayFail) {
  const Tensors inputs{ones({16, 4}), zeros({5, 16}, DType::i64)};
  const auto repeated = [&](const auto& step) {
    const auto body = [&](const Tensor& h, const Tensor& at) { return std::pair{step(h, at), h}; };
    return count_shared(
        shared(traced([&](const Tensors& in) { return Tensors{scan(body, in[0], in[1]).first}; }, inputs), 2));
  };
  EXPECT_EQ(repeated([](const Tensor& h, const Tensor&) { return sin(h); }), 1);
  EXPECT_EQ(repeated([](const Tensor& h, const Tensor&) { return sin(h) - mean(h, 0); }), 0);
  EXPECT_EQ(repeated([](const Tensor& h, const Tensor& at) { return sin(h) + take(eye(4), at, 0); }), 0);
}

}  // namespace
}  // namespace weft::test
