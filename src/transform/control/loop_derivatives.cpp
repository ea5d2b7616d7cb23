// Forward mode is one loop that carries tangents beside the values.
//
// Reverse mode is two. The first is the loop again, stacking those of its values that the derivative of a step uses;
// the compiler merges it with the original. The second takes the steps in the other order. Whatever else a step's
// derivative needs is computed there, which includes running inner loops again.

#include "compiler/passes/simplify.hpp"
#include "core/fail.hpp"
#include "ops/building.hpp"
#include "transform/autodiff/dependence.hpp"
#include "transform/control/loop.hpp"
#include "transform/trace.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

namespace {

class ReverseLoop {
 public:
  ReverseLoop(const LoopDefinition& loop, const CompoundCall& call, const Leaves& cotangents, const Flags& wanted)
      : loop_(loop),
        kind_(loop_kind(loop.name, loop.length, loop.limit, loop.reverse)),
        call_(call),
        operands_(LoopLeaves::split(loop, call.operands)),
        cotangents_(cotangents),
        active_(LoopDependence(loop, wanted, Dependence::derivative).inputs),
        seeded_(which_defined(cotangents)) {
    kind_.is_backward = loop.is_backward;
  }

  Leaves run() {
    if (loop_.limit == Limit::condition) count_steps();
    while (trace_step()) {
    }
    choose_saved();
    return run_backward(run_forward());
  }

 private:
  void count_steps() {
    if (loop_.length < 0) {
      fail("while_loop: reverse mode needs room for each step. Give it a bound, as {{.max_steps = 1000}}, or use jvp.");
    }
    const Tensor& steps = call_.results[1];
    const bool is_known = node_of(steps).has_data();
    kind_.limit = is_known ? Limit::length : Limit::count;
    if (is_known) kind_.length = steps.item<std::int64_t>();
    if (!is_known) operands_.count = {steps};
  }

  /// Traces (inputs, cotangents of outputs) -> (outputs, cotangents of inputs). Returns whether it must be done again,
  /// because a carry turned out to have a cotangent.
  bool trace_step() {
    const Program& body = loop_.body;
    std::vector<Spec> specs;
    for (const ValueId id : join(id_range(0, body.input_count), pick(body.outputs, seeded_))) {
      specs.push_back({body[id].spec.shape, body[id].spec.dtype, loop_.results[0].device});
    }
    const auto step = [&](Leaves inputs) {
      const Differentiation differentiation(take_front(inputs, body.input_count), active_);
      const Leaves outputs = replay(body, differentiation.variables());
      const Leaves back = differentiation.pull_back(outputs, unpick(inputs, seeded_));
      reached_ = which_defined(back);
      return join(outputs, pick(back, reached_));
    };
    step_ = trace_body(step, specs);

    bool grew = false;
    for (int carry = 0; carry < loop_.carry_count; ++carry) {
      if (reached_[carry] && !seeded_[carry]) seeded_[carry] = grew = true;
    }
    return grew;
  }

  std::vector<ValueId> forward_outputs(std::size_t count) const {
    return {step_.program.outputs.begin(), step_.program.outputs.begin() + static_cast<std::ptrdiff_t>(count)};
  }
  std::vector<ValueId> backward_outputs() const {
    return {step_.program.outputs.begin() + std::ssize(loop_.results), step_.program.outputs.end()};
  }

  void choose_saved() {
    const Program& program = step_.program;
    const ValueId first_capture = loop_.carry_count + loop_.scanned_count;
    forward_uses_ = count_live_uses(program, forward_outputs(loop_.results.size()));
    Flags varies(program.code.size());
    for (ValueId id = 0; id < program.size(); ++id) {
      varies[id] =
          id < first_capture || std::ranges::any_of(program[id].operands, [&](ValueId x) { return varies[x]; });
    }
    const auto is_saved = [&](ValueId id) {
      const auto& [op, spec, operands, attributes] = program[id];
      if (op == Op::input) return id < loop_.carry_count;
      // A view costs nothing to make again, and its operand may be needed anyway. A slice is smaller, though.
      if (kind_of(op) == OpKind::compound || (kind_of(op) == OpKind::view && op != Op::slice)) return false;
      // The slope of a tanh is saved in place of its argument, which is often a slice that would need a copy.
      const bool goes_with_operand = op == Op::result || op == Op::tanh_slope || op == Op::sigmoid_slope;
      return varies[id] && forward_uses_[goes_with_operand ? operands[0] : id] > 0;
    };

    Flags needed(program.code.size());
    for (const ValueId output : backward_outputs()) needed[output] = true;
    for (ValueId id = program.size() - 1; id >= 0; --id) {
      if (!needed[id]) continue;
      if (is_saved(id)) {
        saved_.push_back(id);
      } else {
        for (const ValueId operand : program[id].operands) needed[operand] = true;
      }
    }
  }

  ValueId first_step_capture() const { return step_.program.input_count - static_cast<int>(step_.captures.size()); }

  Leaves run_forward() const {
    if (saved_.empty()) return {};
    std::vector<ValueId> inputs = id_range(0, loop_.body.input_count);
    LoopLeaves operands = operands_;
    for (ValueId id = first_step_capture(); id < step_.program.input_count; ++id) {
      if (forward_uses_[id] == 0) continue;
      inputs.push_back(id);
      operands.captures.push_back(step_.captures[id - first_step_capture()]);
    }
    Program body = cut(step_.program, inputs, join(forward_outputs(loop_.carry_count), saved_));
    Leaves results =
        apply_loop(kind_.with_body(std::move(body), loop_.carry_count, loop_.scanned_count), operands.joined());
    take_front(results, loop_.carry_count);
    return results;
  }

  /// The cotangent of a carry that each step passes on unchanged is a total over the steps, like that of a capture.
  Flags unchanged_half_carries() const {
    Flags flags;
    for (ValueId carry = 0; carry < loop_.carry_count; ++carry) {
      flags.push_back(loop_.body.outputs[carry] == carry && is_half(loop_.body[carry].spec.dtype));
    }
    return flags;
  }

  /// Its carries are the cotangents of the loop's carries, and then the totals so far for the captures. Totals of a
  /// half type are kept in float32.
  Leaves run_backward(const Leaves& saved) const {
    const auto reached = LoopOperands<bool>::split(loop_, reached_);
    Flags seeded_stacks = seeded_;
    const Flags seeded_carries = take_front(seeded_stacks, loop_.carry_count);
    Leaves of_stacks = or_zeros(cotangents_, call_.results);
    Leaves of_carries = pick(take_front(of_stacks, loop_.carry_count), seeded_carries);
    const Leaves like = join(of_carries, pick(operands_.captures, reached.captures));
    Leaves totals = or_zeros({}, pick(operands_.captures, reached.captures));
    for (Tensor& total : totals) total = widened(total);
    const Flags is_total = pick(unchanged_half_carries(), seeded_carries);
    for (std::size_t index = 0; index < of_carries.size(); ++index) {
      if (is_total[index]) of_carries[index] = widened(of_carries[index]);
    }

    const Program backward =
        cut(step_.program, join(saved_, id_range(loop_.carry_count, step_.program.input_count)), backward_outputs());
    const auto step = [&](LoopLeaves in) {
      const Leaves before = take_front(in.carries, of_carries.size());
      Leaves carried = before;
      for (std::size_t index = 0; index < carried.size(); ++index) {
        if (is_total[index]) carried[index] = zeros_like(like[index]);
      }
      const Leaves values = take_front(in.scanned, saved.size() + operands_.scanned.size());
      const Leaves captures = take_front(in.captures, operands_.captures.size());
      Leaves back = replay(backward, join(values, captures, carried, in.scanned, in.captures));
      Leaves next = or_zeros(pick(unpick(back, reached.carries), seeded_carries), carried);
      for (std::size_t index = 0; index < next.size(); ++index) {
        if (is_total[index]) next[index] += before[index];
      }
      const Leaves slices = take_front(back, back.size() - totals.size());
      for (std::size_t index = 0; index < totals.size(); ++index) in.carries[index] += back[index];
      return join(next, in.carries, slices);
    };
    LoopDefinition kind = loop_kind(kind_.name, kind_.length, kind_.limit, !kind_.reverse);
    kind.is_backward = true;
    Leaves results = run_loop(kind,
                              {join(of_carries, totals), join(saved, operands_.scanned, pick(of_stacks, seeded_stacks)),
                               join(operands_.captures, step_.captures), operands_.count},
                              step);
    for (std::size_t index = 0; index < like.size(); ++index) results[index] = results[index].to(like[index].dtype());
    LoopLeaves cotangents{unpick(results, seeded_carries)};
    cotangents.captures = unpick(results, reached.captures);
    cotangents.scanned = unpick(results, reached.scanned);
    return cotangents.joined();
  }

  const LoopDefinition& loop_;
  LoopDefinition kind_;  // with a count in place of a condition
  const CompoundCall& call_;
  LoopLeaves operands_;
  const Leaves& cotangents_;

  Flags active_;   // per input of the body: whether it has a derivative
  Flags seeded_;   // per output of the body: whether it has a cotangent
  Flags reached_;  // per input of the body: whether it gets one
  Trace step_;
  std::vector<int> forward_uses_;  // per value of the step
  std::vector<ValueId> saved_;
};

}  // namespace

Leaves pull_back(const LoopDefinition& loop, const CompoundCall& call, const Leaves& cotangents, const Flags& wanted) {
  return ReverseLoop(loop, call, cotangents, wanted).run();
}

Leaves push_forward(const LoopDefinition& loop, const CompoundCall& call, const Leaves& tangents) {
  const LoopDependence active(loop, which_defined(tangents), Dependence::derivative);
  const auto flags = LoopOperands<bool>::split(loop, active.inputs);
  const auto values = LoopLeaves::split(loop, call.operands);
  const auto given = LoopLeaves::split(loop, or_zeros(tangents, call.operands));
  Flags stacks = active.results;
  take_front(stacks, loop.carry_count);

  const auto step = [&](LoopLeaves in) {
    const Leaves inputs =
        join(take_front(in.carries, values.carries.size()), take_front(in.scanned, values.scanned.size()),
             take_front(in.captures, values.captures.size()));
    const Differentiation differentiation(inputs, active.inputs);
    Leaves outputs = replay(loop.body, differentiation.variables());
    Leaves seeds = in.joined();
    Leaves pushed = or_zeros(differentiation.push_forward(outputs, unpick(seeds, active.inputs)), outputs);
    const Leaves carries = take_front(outputs, loop.carry_count);
    const Leaves carried = pick(take_front(pushed, loop.carry_count), flags.carries);
    return join(carries, carried, pick(pushed, stacks));
  };
  Leaves results = run_loop(loop,
                            {join(values.carries, pick(given.carries, flags.carries)),
                             join(values.scanned, pick(given.scanned, flags.scanned)),
                             join(values.captures, pick(given.captures, flags.captures)), values.count},
                            step);
  take_front(results, loop.carry_count);
  return unpick(results, active.results);
}

}  // namespace weft::detail
