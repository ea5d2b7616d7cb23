#include "nn/layers/cell.hpp"

#include "core/shapes.hpp"
#include "weft/nn/dense.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/split.hpp"

namespace weft {

using detail::Cell;
using detail::fail;

namespace {

using Kind = Cell::Kind;

std::int64_t gate_count(Kind kind) { return kind == Kind::rnn ? 1 : kind == Kind::gru ? 3 : 4; }

/// It includes `bias_hh`, but for a GRU, whose reset gate scales that.
Tensor input_share(Kind kind, const Tensor& x, const nn::CellWeights& weights) {
  if (kind == Kind::gru || !weights.bias_hh.defined()) return nn::linear(x, weights.weight_ih, weights.bias_ih);
  return nn::linear(x, weights.weight_ih,
                    weights.bias_ih.defined() ? weights.bias_ih + weights.bias_hh : weights.bias_hh);
}

Tensor rnn_step(const Tensor& gates, const Tensor& h, const nn::CellWeights& weights,
                const nn::Activation& activation) {
  return activation(gates + nn::linear(h, weights.weight_hh));
}

std::pair<Tensor, Tensor> lstm_step(const Tensor& gates, const Tensor& h, const Tensor& c,
                                    const nn::CellWeights& weights) {
  const auto [input, forget, cell, output] = multigate<4>(gates + nn::linear(h, weights.weight_hh));
  const Tensor memory = sigmoid(forget) * c + sigmoid(input) * tanh(cell);
  return {sigmoid(output) * tanh(memory), memory};
}

Tensor gru_step(const Tensor& gates, const Tensor& h, const nn::CellWeights& weights) {
  const auto [x_reset, x_update, x_new] = multigate<3>(gates);
  const auto [h_reset, h_update, h_new] = multigate<3>(nn::linear(h, weights.weight_hh, weights.bias_hh));
  // Both gates come before the tanh, so that the processor works on them at once.
  const Tensor reset = sigmoid(x_reset + h_reset);
  const Tensor update = sigmoid(x_update + h_update);
  const Tensor candidate = tanh(x_new + reset * h_new);
  return candidate + update * (h - candidate);
}

/// Draws each gate's block from its own initialiser.
nn::Initialiser per_gate(const Cell& cell, std::string_view option, const std::vector<nn::Initialiser>& given,
                         const nn::Initialiser& usual) {
  const std::int64_t gates = gate_count(cell.kind);
  if (given.empty()) return usual;
  if (given.size() != 1 && std::ssize(given) != gates) {
    fail("{}: {} has {} initialisers, but needs one, or one for each of {} gates.", cell.name(), option, given.size(),
         gates);
  }
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    const Tensor keys = random::split(key, gates);
    std::vector<Tensor> blocks;
    for (std::int64_t gate = 0; gate < gates; ++gate) {
      const nn::Initialiser draw = detail::or_else(given[gate % given.size()], usual);
      blocks.push_back(draw(keys[gate], detail::with_size(shape, 0, shape[0] / gates), dtype));
    }
    return concat(blocks);
  };
}

nn::CellWeights weights_of(const Cell& cell, const detail::LayerCall& call) {
  const auto own = [&](const char* name) { return call.parameter(name + cell.suffix); };
  return {own("weight_ih"), own("weight_hh"), own("bias_ih"), own("bias_hh")};
}

detail::Blueprint cell_layer(const Cell& cell, const nn::CellOptions& options) {
  const std::string sizes = fmt::format("{}Cell {} -> {}", cell.name(), cell.in, cell.hidden);
  detail::Blueprint layer{detail::with_activation(sizes, cell.activation)};
  cell.declare(options, layer);
  layer.cell = std::make_shared<Cell>(cell);
  layer.body = [cell](detail::LayerCall& call, const Tree& x) {
    const std::vector<Tree> inputs = detail::inputs_of(x, {"x", "carry"});
    const Tensor gates = cell.project(call, detail::one_tensor(inputs[0]));
    const auto [h, carry] = cell.step(call, gates, cell.start(call, gates, inputs[1]));
    return nn::pack({h, carry});
  };
  return layer;
}

}  // namespace

std::string_view Cell::name() const { return kind == Kind::rnn ? "RNN" : kind == Kind::gru ? "GRU" : "LSTM"; }

void Cell::declare(const nn::CellOptions& options, Blueprint& layer) const {
  require_at_least(name(), "the input's size", in, 0);
  require_at_least(name(), "the hidden size", hidden, 1);
  if (options.train_memory && kind != Kind::lstm) fail("{}: train_memory is for an LSTM, which has a memory.", name());
  const std::int64_t rows = gate_count(kind) * hidden;
  const nn::Initialiser usual = within_inverse_root(hidden);
  const auto add = [&](const char* stem, const Shape& shape, const nn::Initialiser& init) {
    layer.parameters.push_back({stem + suffix, shape, init});
  };
  add("weight_ih", {rows, in}, per_gate(*this, "init_weight", options.init_weight, usual));
  add("weight_hh", {rows, out()}, per_gate(*this, "init_recurrent_weight", options.init_recurrent_weight, usual));
  if (options.bias) add("bias_ih", {rows}, per_gate(*this, "init_bias", options.init_bias, usual));
  if (options.bias) add("bias_hh", {rows}, options.init_bias.empty() ? usual : nn::init::zeros);
  if (projection > 0) add("weight_hr", {projection, hidden}, usual);
  if (options.train_state) add("hidden_state", {out()}, or_else(options.init_state, nn::init::zeros));
  if (options.train_memory) add("memory", {hidden}, or_else(options.init_memory, nn::init::zeros));
  layer.traits = {.bias = options.bias, .train_state = options.train_state};
}

Tensor Cell::project(const LayerCall& call, const Tensor& x) const {
  require_last_axes(x, {in});
  return input_share(kind, x, weights_of(*this, call));
}

Tree Cell::start(const LayerCall& call, const Tensor& gates, const Tree& given) const {
  const auto part = [&](const Tree& own, const char* learned, std::int64_t size) {
    const Shape shape = with_size(gates.shape(), gates.rank() - 1, size);
    if (given.empty()) {
      const Tensor first = call.parameter(learned);
      return first.defined() ? broadcast_to(first.to(gates.dtype()), shape) : zeros(shape, gates.dtype());
    }
    const Tensor value = one_tensor(own, kind == Kind::lstm ? "each of the carry's h and c" : "the carry");
    if (value.shape() != shape) fail("the carry has shape {}, but must be {}.", value.shape(), shape);
    return value.to(gates.dtype());
  };
  if (kind != Kind::lstm) return part(given, "hidden_state", out());
  const std::vector<Tree> both = given.empty() ? std::vector<Tree>(2) : inputs_of(given, {"h", "c"});
  return nn::pack({part(both[0], "hidden_state", out()), part(both[1], "memory", hidden)});
}

std::pair<Tensor, Tree> Cell::step(const LayerCall& call, const Tensor& gates, const Tree& carry) const {
  const nn::CellWeights weights = weights_of(*this, call);
  if (kind != Kind::lstm) {
    const Tensor h =
        kind == Kind::gru ? gru_step(gates, carry.at(""), weights) : rnn_step(gates, carry.at(""), weights, activation);
    return {h, h};
  }
  auto [h, c] = lstm_step(gates, carry.at("0"), carry.at("1"), weights);
  if (projection > 0) h = nn::linear(h, call.parameter("weight_hr" + suffix));
  return {h, nn::pack({h, c})};
}

namespace nn {

Tensor rnn_cell(const Tensor& x, const Tensor& h, const CellWeights& weights, const Activation& activation) {
  return rnn_step(input_share(Kind::rnn, x, weights), h, weights, activation);
}

std::pair<Tensor, Tensor> lstm_cell(const Tensor& x, const Tensor& h, const Tensor& c, const CellWeights& weights) {
  return lstm_step(input_share(Kind::lstm, x, weights), h, c, weights);
}

Tensor gru_cell(const Tensor& x, const Tensor& h, const CellWeights& weights) {
  return gru_step(input_share(Kind::gru, x, weights), h, weights);
}

RNNCell::RNNCell(std::int64_t in, std::int64_t hidden, const Activation& activation, const CellOptions& options)
    : Layer(cell_layer({Kind::rnn, in, hidden, activation}, options)) {}
LSTMCell::LSTMCell(std::int64_t in, std::int64_t hidden, const CellOptions& options)
    : Layer(cell_layer({Kind::lstm, in, hidden}, options)) {}
GRUCell::GRUCell(std::int64_t in, std::int64_t hidden, const CellOptions& options)
    : Layer(cell_layer({Kind::gru, in, hidden}, options)) {}

}  // namespace nn
}  // namespace weft
