#include "weft/transform/control.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "tensor/placement.hpp"
#include "transform/control/loop.hpp"
#include "transform/exact_arguments.hpp"
#include "transform/trace.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

Tensor as_predicate(std::string_view caller, const Tensor& x) {
  if (x.dtype() != DType::boolean || x.size() != 1) {
    fail("{}: the condition must be one bool, but is {}. Compare it, and reduce it with any or all.", caller, x.spec());
  }
  return reshape(x, {});
}

}  // namespace

std::int64_t scan_length(std::string_view caller, const NamedLeaves& xs) {
  if (xs.leaves.empty()) fail("{}: there is no tensor to scan over. Give scan a number of steps in its place.", caller);
  for (std::size_t index = 0; index < xs.leaves.size(); ++index) {
    const Shape& shape = xs.leaves[index].shape();
    if (shape.empty()) fail("{}: a tensor of rank 0 has no axis to scan over.", caller);
    if (shape[0] != xs.leaves[0].shape()[0]) {
      fail("{}: the first axes must be equal, but \"{}\" has shape {} and \"{}\" has shape {}.", caller, xs.paths[0],
           xs.leaves[0].shape(), xs.paths[index], shape);
    }
  }
  return xs.leaves[0].shape()[0];
}

Leaves flat_scan(std::string_view caller, const ScanStep& step, const Leaves& init, const Leaves& xs,
                 std::int64_t length, ScanOptions options) {
  if (length < 0) fail("{}: the number of steps must not be negative, but is {}.", caller, length);
  return with_exact_arguments(xs, [&](const Leaves& scanned, const GuardedCall& call) {
    return run_loop(loop_kind(std::string(caller), length, Limit::length, options.reverse), {init, scanned},
                    [&](const LoopLeaves& in) {
                      return call(in.scanned, [&](const Leaves& own) { return step(in.carries, own); });
                    });
  });
}

Tensor loop_count(const Tensor& count) {
  if (count.size() != 1 || !is_integer(count.dtype()))
    fail("for_loop: the count must be one integer, but is {}.", count.spec());
  return require_in_range(reshape(count, {}).to(DType::i64), 0, INT64_MAX,
                          "for_loop: the count must not be negative, but is {0}.");
}

Leaves flat_while(const FlatFunction& condition, const FlatFunction& body, const Leaves& init, WhileOptions options) {
  const std::int64_t limit = options.max_steps.value_or(-1);
  if (options.max_steps && limit < 0) fail("while_loop: max_steps must not be negative, but is {}.", limit);
  // The condition is made to depend on the max_steps check, so that the compiler cannot drop the check as dead code.
  const auto carries = [&](const Tensor& steps, const Leaves& state) {
    Tensor goes_on = as_predicate("while_loop", condition(state)[0]);
    if (options.max_steps) {
      const Check check{"while_loop: the condition still holds after max_steps = {1} steps.", limit};
      goes_on = apply(Op::require, {!goes_on || steps < limit, goes_on.to(DType::i64)}, check) != 0;
    }
    return join(Leaves{goes_on, steps}, state);
  };
  Leaves results = run_loop(loop_kind("while_loop", limit, Limit::condition), {carries(zeros({}, DType::i64), init)},
                            [&](LoopLeaves in) {
                              const Tensor steps = take_front(in.carries, 2)[1];
                              return carries(steps + 1, body(in.carries));
                            });
  take_front(results, 2);
  return results;
}

/// Each branch is a loop of one step or none, whose carries are the results.
Leaves flat_cond(const Tensor& predicate, const FlatFunction& if_true, const FlatFunction& if_false,
                 const Leaves& arguments) {
  const Tensor holds = as_predicate("cond", predicate);
  if (node_of(holds).has_data()) return holds.item<bool>() ? if_true(arguments) : if_false(arguments);

  const std::vector<Spec> specs = input_specs("cond", placed_together(join(arguments, Leaves{holds})));
  Leaves results;
  for (const bool side : {true, false}) {
    const Trace branch = trace_body(side ? if_true : if_false, std::span(specs).first(arguments.size()));
    for (std::size_t index = results.size(); index < branch.program.outputs.size(); ++index) {
      const Spec& spec = branch.program[branch.program.outputs[index]].spec;
      results.push_back(zeros(spec.shape, spec.dtype));
    }
    results = run_loop(loop_kind("cond", 1, Limit::count),
                       {results, {}, join(arguments, branch.captures), {(side ? holds : !holds).to(DType::i64)}},
                       [&](const LoopLeaves& in) { return replay(branch.program, in.captures); });
  }
  return results;
}

}  // namespace weft::detail
