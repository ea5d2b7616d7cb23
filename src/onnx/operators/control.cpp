// If, Loop and Scan. While tracing, each becomes one op of the Program if its shapes allow that. Otherwise it is run
// step by step, which needs the values of its conditions.

#include "weft/transform/control.hpp"

#include <charconv>

#include "onnx/import/frame.hpp"
#include "onnx/operators/helpers.hpp"
#include "transform/control/loop.hpp"

namespace weft::detail::onnx {

namespace {

Leaves tensors_in(const Values& values) {
  Leaves tensors;
  for (const Value& value : values) {
    if (!value.tensor.defined()) throw NeedsValues("a traced loop or branch cannot give a sequence.");
    tensors.push_back(value.tensor);
  }
  return tensors;
}

Values values_for(const Leaves& tensors) { return {tensors.begin(), tensors.end()}; }

/// `next`, which must be like `carries`.
Leaves like_carries(Leaves next, const Leaves& carries) {
  if (next.size() < carries.size()) fail("its body gives {} values, but has {} to carry.", next.size(), carries.size());
  for (std::size_t index = 0; index < carries.size(); ++index) {
    if (next[index].shape() != carries[index].shape() || next[index].dtype() != carries[index].dtype()) {
      throw NeedsValues(fmt::format("a step turns a {} into a {}, which a traced loop cannot do.",
                                    carries[index].spec(), next[index].spec()));
    }
  }
  return next;
}

Values branched(const Call& c) {
  const auto branch = [&](bool side) { return c.frame().call(c.graph(side ? "then_branch" : "else_branch"), {}); };
  if (c.is_known(0)) return branch(c.known(0).item<bool>());
  return values_for(cond(c[0], [&] { return tensors_in(branch(true)); }, [&] { return tensors_in(branch(false)); }));
}

/// A Loop's body takes (the step's number, the condition, the carries), and gives (the condition, the carries, what is
/// stacked).
class LoopRunner {
 public:
  explicit LoopRunner(const Call& c) : call_(c), body_(c.graph("body")), carries_(c.values()) {
    if (carries_.size() < 2 || body_.outputs.size() + 1 < carries_.size()) fail("its body has too few outputs.");
    take_front(carries_, 2);
  }

  Values run() const {
    try {
      return values_for(traced());
    } catch (const NeedsValues& reason) {
      if (call_.has(0) != call_.is_known(0)) throw;
      return step_by_step(reason);
    }
  }

 private:
  Tensor first_condition() const { return call_.has(1) ? reshape(call_[1], {}) : scalar(true); }

  /// What Weft's exporter noted as the most steps.
  std::optional<std::int64_t> bound() const {
    const auto found = call_.node().notes.find("weft.max_steps");
    std::int64_t steps = -1;
    if (found != call_.node().notes.end()) std::from_chars(found->second.data(), &*found->second.end(), steps);
    return steps >= 0 ? std::optional(steps) : std::nullopt;
  }

  Leaves step(const Tensor& number, const Tensor& goes_on, const Leaves& carries) const {
    Leaves next = tensors_in(call_.frame().call(body_, values_for(join(Leaves{number, goes_on}, carries))));
    next[0] = reshape(next[0], {});
    return like_carries(next, join(Leaves{goes_on}, carries));
  }

  /// Throws NeedsValues unless a step is the same function for each number.
  Leaves traced() const {
    const Leaves start = join(Leaves{zeros({}, DType::i64)}, tensors_in(carries_));
    const auto counted_step = [&](LoopLeaves in) {
      const Tensor number = take_front(in.carries, 1)[0];
      Leaves next = step(number, scalar(true), in.carries);
      const bool stays_true = node_of(next[0]).has_data() && next[0].item<bool>();
      if (call_.has(1) && !stays_true) throw MayStop();
      next[0] = number + 1;
      return next;
    };
    const bool starts = call_.has(0) && (!call_.has(1) || (call_.is_known(1) && call_.known(1).item<bool>()));
    try {
      Leaves results;
      if (starts && bound()) {
        const Tensor count =
            require_in_range(reshape(call_[0], {}).to(DType::i64), 0, bound().value_or(0) + 1,
                             "onnx::Model: a loop is to take {0} steps, but has room for fewer than {1}.");
        results =
            run_loop(loop_kind("Loop", bound().value_or(0), Limit::count), {start, {}, {}, {count}}, counted_step);
      } else if (starts && call_.is_known(0) && call_.known_integer(0) <= kLongest) {
        results = run_loop(loop_kind("Loop", std::max<std::int64_t>(call_.known_integer(0), 0)), {start}, counted_step);
      } else {
        throw MayStop();
      }
      take_front(results, 1);
      return results;
    } catch (const MayStop&) {
      return while_it_holds(start);
    }
  }

  Leaves while_it_holds(const Leaves& start) const {
    // Outside a trace, reverse mode then needs no bound.
    if (body_.outputs.size() > start.size() || !(call_.frame().run().is_traced || bound()))
      throw NeedsValues("the number of its steps decides a shape, and is not known while the model is traced.");
    std::optional<std::int64_t> most = bound() ? bound() : call_.frame().run().max_steps;
    if (call_.is_known(0) && call_.known_integer(0) <= most.value_or(kLongest))
      most = std::max<std::int64_t>(call_.known_integer(0), 0);
    const auto goes_on = [&](const Leaves& now) {
      return Leaves{call_.has(0) ? now[0] && now[1] < reshape(call_[0], {}) : now[0]};
    };
    const auto next = [&](Leaves now) {
      const Leaves own = take_front(now, 2);
      Leaves after = step(own[1], own[0], now);
      if (!call_.has(1)) after[0] = own[0];
      after.insert(after.begin() + 1, own[1] + 1);
      return after;
    };
    Leaves results = flat_while(goes_on, next, join(Leaves{first_condition()}, start), {most});
    take_front(results, 2);
    return results;
  }

  /// `reason` is why it could not be traced.
  Values step_by_step(const NeedsValues& reason) const {
    Values now = join(Values{first_condition()}, carries_);
    std::vector<Leaves> stacks(body_.outputs.size() - now.size());
    const std::int64_t count = call_.has(0) ? call_.known_integer(0) : INT64_MAX;
    const std::int64_t most = call_.frame().run().max_steps.value_or(INT64_MAX);
    for (std::int64_t number = 0; number < count; ++number) {
      if (call_.has(1) && !node_of(now[0].tensor).has_data()) throw reason;
      if (call_.has(1) && !now[0].tensor.item<bool>()) break;
      if (number == most && (call_.has(1) || !call_.has(0))) fail("it still goes on after max_steps = {} steps.", most);
      Values next = call_.frame().call(body_, join(Values{scalar(number)}, now));
      now = take_front(next, now.size());
      for (std::size_t index = 0; index < next.size(); ++index) stacks[index].push_back(next[index].tensor);
    }
    for (const Leaves& slices : stacks)
      now.emplace_back(slices.empty() ? no_slices(body_.outputs[now.size()].port) : stack(slices));
    take_front(now, 1);
    return now;
  }

  static Tensor no_slices(const weft::onnx::Port& port) {
    Shape shape{0};
    for (const auto& size : port.shape.value_or(std::vector<weft::onnx::Size>()))
      shape.push_back(size.length.value_or(0));
    return zeros(shape, port.dtype);
  }

  /// The loop may end before its count.
  struct MayStop : std::exception {};
  /// A larger count stands for none.
  static constexpr std::int64_t kLongest = 100'000'000;

  const Call& call_;
  const Graph& body_;
  Values carries_;
};

Values scanned_over(const Call& c) {
  Leaves inputs = c.from(0);
  const auto count = static_cast<std::size_t>(c.count("num_scan_inputs"));
  if (c.opset() < 9 || count > inputs.size()) fail("it needs opset 9, and {} inputs to scan.", count);
  const Leaves start = take_front(inputs, inputs.size() - count);
  const auto setting = [&](const char* name, std::size_t index) {
    const Integers all = c.integers(name);
    return index < all.size() ? all[index] : 0;
  };
  for (std::size_t index = 0; index < count; ++index) {
    inputs[index] = moveaxis(inputs[index], setting("scan_input_axes", index), 0);
    if (setting("scan_input_directions", index) != 0) inputs[index] = flip(inputs[index], 0);
  }
  const auto step = [&](const Leaves& carries, const Leaves& slices) {
    return like_carries(tensors_in(c.frame().call(c.graph("body"), values_for(join(carries, slices)))), carries);
  };
  Leaves results = flat_scan("Scan", step, start, inputs, scan_length("Scan", named_leaves(inputs)), {});
  for (std::size_t index = 0; start.size() + index < results.size(); ++index) {
    Tensor& y = results[start.size() + index];
    y = moveaxis(setting("scan_output_directions", index) != 0 ? flip(y, 0) : y, 0, setting("scan_output_axes", index));
  }
  return values_for(results);
}

}  // namespace

Operators control_operators() {
  return {
      {"If", branched, "else_branch then_branch"},
      {"Loop", +[](const Call& c) { return LoopRunner(c).run(); }, "body"},
      {"Scan", scanned_over,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
  };
}

}  // namespace weft::detail::onnx
