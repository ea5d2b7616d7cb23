// RNN, GRU and LSTM. Each direction is one `scan`, after the inputs of all steps have been projected at once.

#include "onnx/operators/helpers.hpp"
#include "transform/control/loop.hpp"
#include "weft/ops/split.hpp"

namespace weft::detail::onnx {

namespace {

using Activation = std::function<Tensor(const Tensor&)>;

/// Those of all directions, which are `usual` for each unless the node names them.
std::vector<Activation> activations(const Call& c, const Names& usual, int directions) {
  Names names = directions == 1 ? usual : join(usual, usual);
  if (const Attribute* given = c.node().find("activations")) {
    if (given->strings.size() < names.size()) fail("it needs {} activations.", names.size());
    names = given->strings;
  }
  std::vector<Activation> all;
  for (const std::string& name : names)
    all.emplace_back(name == "Relu"       ? relu
                     : name == "Tanh"     ? weft::tanh
                     : name == "Sigmoid"  ? sigmoid
                     : name == "Softsign" ? softsign
                                          : softplus);
  if (!c.has("clip")) return all;
  for (Activation& f : all)
    f = [f, limit = c.real("clip", 0)](const Tensor& x) { return f(hardtanh(x, -limit, limit)); };
  return all;
}

/// The weights of one direction.
struct Cell {
  const Call& call;
  Tensor recurrent;       // [hidden, gates hidden]
  Tensor recurrent_bias;  // as far as it is not in the projection
  Tensor peepholes;
  std::span<const Activation> f;
};

/// From the projected input and the state, to the next state. The first of a state is the output.
using CellStep = Leaves (*)(const Cell&, const Tensor&, const Leaves&);

Leaves plain_step(const Cell& cell, const Tensor& x, const Leaves& state) {
  return {cell.f[0](x + matmul(state[0], cell.recurrent))};
}

Leaves gru_step(const Cell& cell, const Tensor& x, const Leaves& state) {
  const Tensor& h = state[0];
  const auto [xz, xr, xh] = multigate<3>(x);
  const bool is_linear = cell.call.flag("linear_before_reset");
  const std::int64_t size = h.size(1);
  const Leaves own = multigate(matmul(h, slice(cell.recurrent, 1, 0, (is_linear ? 3 : 2) * size)), is_linear ? 3 : 2);
  const Tensor update = cell.f[0](xz + own[0]), reset = cell.f[0](xr + own[1]);
  const Tensor kept = is_linear ? reset * (own[2] + cell.recurrent_bias)
                                : matmul(reset * h, slice(cell.recurrent, 1, 2 * size, 3 * size)) + cell.recurrent_bias;
  return {(1 - update) * cell.f[1](xh + kept) + update * h};
}

Leaves lstm_step(const Cell& cell, const Tensor& x, const Leaves& state) {
  const auto [input, output, forget, candidate] = multigate<4>(x + matmul(state[0], cell.recurrent));
  const auto gate = [&](const Tensor& sum, int number, const Tensor& memory) {
    return cell.f[0](cell.peepholes.defined() ? sum + multigate(cell.peepholes, 3)[number] * memory : sum);
  };
  const Tensor memory = gate(forget, 2, state[1]) * state[1] + gate(input, 0, state[1]) * cell.f[1](candidate);
  return {gate(output, 1, memory) * cell.f[2](memory), memory};
}

/// (the last state, the outputs) of one direction.
Leaves run_direction(const Cell& cell, CellStep step, const Tensor& projected, const Leaves& start, bool is_reversed) {
  const Tensor lengths = cell.call.optional(4);
  const Leaves scanned{projected, iota({projected.size(0)}, DType::i64, projected)};
  return run_loop(loop_kind(cell.call.node().op_type, projected.size(0), Limit::length, is_reversed), {start, scanned},
                  [&](const LoopLeaves& in) {
                    Leaves state = step(cell, in.scanned[0], in.carries);
                    if (!lengths.defined()) return join(state, Leaves{state[0]});
                    const Tensor is_live = in.scanned[1] < along(lengths, 0, 2);
                    for (std::size_t part = 0; part < state.size(); ++part)
                      state[part] = where(is_live, state[part], in.carries[part]);
                    return join(state, Leaves{where(is_live, state[0], 0)});
                  });
}

Values recurrence(const Call& c, CellStep step, const Names& usual_activations) {
  const auto by_time = [&](const Tensor& x) { return c.flag("layout") ? moveaxis(x, 0, 1) : x; };
  const Tensor x = by_time(c.ranked(0, 3)), weights = c.ranked(1, 3), recurrent = c.ranked(2, 3);
  const int directions = c.text("direction") == "bidirectional" ? 2 : 1;
  const std::vector<Activation> all = activations(c, usual_activations, directions);
  const std::int64_t size = recurrent.size(2);
  const std::size_t parts = step == lstm_step ? 2 : 1;
  std::vector<Leaves> found(parts + 1);
  for (int direction = 0; direction < directions; ++direction) {
    Cell cell{c, transpose(recurrent[direction]), zeros({}, x.dtype()), c.has(7) ? c[7][direction] : Tensor(),
              std::span(all).subspan(direction * usual_activations.size())};
    Tensor projected = matmul(x, transpose(weights[direction]));
    if (c.has(3)) {
      auto [own, of_state] = multigate<2>(c[3][direction]);
      if (step == gru_step) {
        cell.recurrent_bias = slice(of_state, 0, 2 * size, 3 * size);
        of_state = pad(slice(of_state, 0, 0, 2 * size), {{0, size}});
      }
      projected += own + of_state;
    }
    const DType dtype = result_type(projected.dtype(), recurrent.dtype());
    Leaves start;
    for (std::size_t input = 5; input < 5 + parts; ++input)
      start.push_back(c.has(input) ? by_time(c.ranked(input, 3))[direction].to(dtype)
                                   : zeros({x.size(1), size}, dtype));
    const Leaves results =
        run_direction(cell, step, projected, start, direction == 1 || c.text("direction") == "reverse");
    for (std::size_t index = 0; index <= parts; ++index) found[(index + 1) % (parts + 1)].push_back(results[index]);
  }
  Values outputs{c.flag("layout") ? moveaxis(stack(found[0], 1), 2, 0) : stack(found[0], 1)};
  for (std::size_t part = 1; part <= parts; ++part) outputs.emplace_back(by_time(stack(found[part])));
  return outputs;
}

}  // namespace

Operators recurrent_operators() {
  using C = const Call&;
#define WEFT_RECURRENT \
  "activations=Relu|Tanh|Sigmoid|Softsign|Softplus clip direction=forward|reverse|bidirectional hidden_size layout"
  return {
      {"GRU", +[](C c) { return recurrence(c, gru_step, {"Sigmoid", "Tanh"}); }, WEFT_RECURRENT " linear_before_reset",
       "5", 7},
      {"LSTM", +[](C c) { return recurrence(c, lstm_step, {"Sigmoid", "Tanh", "Tanh"}); },
       WEFT_RECURRENT " input_forget=0", "56", 7},
      {"RNN", +[](C c) { return recurrence(c, plain_step, {"Tanh"}); }, WEFT_RECURRENT, "5", 7},
  };
#undef WEFT_RECURRENT
}

}  // namespace weft::detail::onnx
