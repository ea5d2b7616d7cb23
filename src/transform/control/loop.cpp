#include "transform/control/loop.hpp"

#include "tensor/compound.hpp"
#include "tensor/placement.hpp"
#include "transform/trace.hpp"

namespace weft::detail {

LoopDefinition loop_kind(std::string name, std::int64_t length, Limit limit, bool reverse) {
  LoopDefinition loop;
  loop.name = std::move(name);
  loop.length = length;
  loop.limit = limit;
  loop.reverse = reverse;
  return loop;
}

Leaves run_loop(const LoopDefinition& kind, LoopLeaves operands, const LoopStep& step) {
  const auto carries = static_cast<int>(operands.carries.size());
  const auto scanned = static_cast<int>(operands.scanned.size());
  std::vector<Spec> specs = input_specs(kind.name, placed_together(operands.joined()));
  specs.resize(specs.size() - operands.count.size());
  for (Spec& slice : std::span(specs).subspan(carries, scanned)) slice.shape = splice(slice.shape, 0, 1, {});

  const auto flat_step = [&](Leaves inputs) {
    return step({take_front(inputs, carries), take_front(inputs, scanned), inputs});
  };
  Trace body = trace_anywhere(trace_body, flat_step, std::move(specs));
  operands.captures = join(operands.captures, body.captures);
  move_to(body.program, common_device(kind.name, placed_together(operands.joined())));
  return apply_loop(kind.with_body(std::move(body.program), carries, scanned), operands.joined());
}

Leaves apply_loop(std::shared_ptr<const LoopDefinition> loop, const Leaves& operands) {
  if (loop->length != 0) return apply_compound(Op::loop, std::move(loop), operands);
  Leaves results(operands.begin(), operands.begin() + loop->carry_count);
  for (const Spec& stacked : std::span(loop->results).subspan(results.size())) {
    results.push_back(zeros(stacked.shape, stacked.dtype));
  }
  return results;
}

}  // namespace weft::detail
