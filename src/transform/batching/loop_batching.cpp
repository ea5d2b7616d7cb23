// Where the examples of a batch need different numbers of steps, the loop runs until the last is done. One that is
// done keeps its carries, and meanwhile computes what an unfinished one does. So it can never meet a bad index, make a
// NaN for a derivative, or start an inner loop that does not end.

#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "transform/autodiff/dependence.hpp"
#include "transform/batching/vmap.hpp"
#include "transform/control/loop.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// Per example: `a` where `is_running`, and `b` elsewhere.
Tensor choose(const Tensor& is_running, const Tensor& a, const Tensor& b) {
  return where(reshape(is_running, reduced_shape(a.shape(), ~axis_bit(0))), a, b);
}

/// The `max` or the `min` over the examples. This is the only way in which they meet, and the compiler may undo it.
Tensor steering(Op op, const Tensor& x) { return reshape(apply(op, {x}, ReducedAxes{axis_bit(0), true}), {}); }

Tensor example_of(const Tensor& x, const Tensor& number) {
  const Tensor indices = broadcast_to(number, with_size(x.shape(), 0, 1));
  return apply(Op::gather, {beside(without_gradient(x), number.device()), indices}, OneAxis{0});
}

class BatchedLoop {
 public:
  BatchedLoop(const LoopDefinition& loop, const std::vector<Batched>& operands, std::int64_t size)
      : loop_(loop), batched_(loop, which_batched(operands), Dependence::value), size_(size) {
    Leaves tensors;
    for (const Batched& operand : operands) {
      const auto index = static_cast<int>(tensors.size());
      const bool is_carry = index < loop.carry_count;
      const bool is_scanned = !is_carry && index < loop.carry_count + loop.scanned_count;
      tensors.push_back(is_carry && batched_.inputs[index] ? operand.expanded(size) : operand.tensor);
      if (is_scanned && operand.has_batch) tensors.back() = with_axis_moved(operand.tensor, 1, 0);
    }
    operands_ = LoopLeaves::split(loop, tensors);
  }

  std::vector<Batched> run() const {
    const Leaves tensors = batched_.limit
                               ? (loop_.limit == Limit::count ? run_to_counts() : run_to_conditions())
                               : run_loop(loop_, operands_, [&](const auto& in) { return step(in.joined()); });
    std::vector<Batched> results = with_flags(tensors, batched_.results);
    for (Batched& stacked : std::span(results).subspan(loop_.carry_count)) {
      if (stacked.has_batch) stacked.tensor = with_axis_moved(stacked.tensor, 1, 0);
    }
    return results;
  }

 private:
  Leaves step(const Leaves& inputs) const {
    Leaves outputs;
    for (const Batched& output : replay_batched(loop_.body, with_flags(inputs, batched_.inputs), size_)) {
      outputs.push_back(batched_.results[outputs.size()] ? output.expanded(size_) : output.tensor);
    }
    return outputs;
  }

  Leaves step_where(const Tensor& is_running, const LoopLeaves& in) const {
    const Tensor stand_in = steering(Op::min, where(is_running, positions_on(is_running, 0), size_ - 1));
    Leaves inputs = in.joined();
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      if (batched_.inputs[index])
        inputs[index] = choose(is_running, inputs[index], example_of(inputs[index], stand_in));
    }
    Leaves outputs = step(inputs);
    for (int carry = 0; carry < loop_.carry_count; ++carry) {
      outputs[carry] = choose(is_running, outputs[carry], in.carries[carry]);
    }
    return outputs;
  }

  /// The first carry is the position.
  Leaves run_to_counts() const {
    const Tensor longest = steering(Op::max, operands_.count[0]);
    const LoopLeaves operands{join(Leaves{loop_.reverse ? longest - 1 : zeros({}, DType::i64)}, operands_.carries),
                              operands_.scanned,
                              join(operands_.count, operands_.captures),
                              {longest}};
    Leaves results = run_loop(loop_, operands, [&](LoopLeaves in) {
      const Tensor position = take_front(in.carries, 1)[0];
      const Tensor counts = take_front(in.captures, 1)[0];
      return join(Leaves{position + (loop_.reverse ? -1 : 1)}, step_where(position < counts, in));
    });
    take_front(results, 1);
    return results;
  }

  /// The first two carries are the condition and the step count of the whole batch.
  Leaves run_to_conditions() const {
    LoopLeaves operands = operands_;
    operands.carries = join(Leaves{steering(Op::max, operands.carries[0]), zeros({}, DType::i64)}, operands.carries);
    Leaves results = run_loop(loop_, operands, [&](LoopLeaves in) {
      const Tensor steps = take_front(in.carries, 2)[1];
      const Leaves next = step_where(in.carries[0], in);
      return join(Leaves{steering(Op::max, next[0]), steps + 1}, next);
    });
    take_front(results, 2);
    return results;
  }

  const LoopDefinition& loop_;
  LoopDependence batched_;
  std::int64_t size_;
  LoopLeaves operands_;
};

}  // namespace

std::vector<Batched> apply_batched(const LoopDefinition& loop, const std::vector<Batched>& operands,
                                   std::int64_t size) {
  return BatchedLoop(loop, operands, size).run();
}

}  // namespace weft::detail
