#pragma once
// A cell is a layer whose `apply` takes x, or (x, carry), and gives (output, next carry). Without a carry it starts
// afresh. Any layer that does so works in a Recurrence.
//
// The cells here take x [..., in] and give h [..., hidden]. Their parameters are `weight_ih` [gates hidden, in],
// `weight_hh` [gates hidden, hidden], `bias_ih` and `bias_hh` [gates hidden], all uniform within 1 / sqrt(hidden) of
// zero, as in PyTorch. They have no state.

#include "weft/nn/init.hpp"
#include "weft/ops/math.hpp"

namespace weft::nn {

/// The biases may be undefined.
struct CellWeights {
  Tensor weight_ih;
  Tensor weight_hh;
  Tensor bias_ih{};
  Tensor bias_hh{};
  WEFT_FIELDS(weight_ih, weight_hh, bias_ih, bias_hh)
};

/// activation(W_ih x + b_ih + W_hh h + b_hh).
Tensor rnn_cell(const Tensor& x, const Tensor& h, const CellWeights& weights, const Activation& activation = tanh);
/// With the gates input, forget, cell and output: c' = f c + i g and h' = o tanh(c'). Gives (h', c').
std::pair<Tensor, Tensor> lstm_cell(const Tensor& x, const Tensor& h, const Tensor& c, const CellWeights& weights);
/// With the gates reset, update and new: n = tanh(W_in x + b_in + r (W_hn h + b_hn)) and h' = (1 - z) n + z h.
Tensor gru_cell(const Tensor& x, const Tensor& h, const CellWeights& weights);

struct CellOptions {
  bool bias = true;
  /// Whether the first h is the parameter `hidden_state` [hidden], and an LSTM's first c the parameter `memory`.
  /// Otherwise they are zeros.
  bool train_state = false;
  bool train_memory = false;
  /// One for all gates, or one for each. Every gate's block is drawn on its own. `init_bias` is for `bias_ih`, and
  /// `bias_hh` then starts as zeros.
  std::vector<Initialiser> init_weight{};
  std::vector<Initialiser> init_recurrent_weight{};
  std::vector<Initialiser> init_bias{};
  /// For the learned starts. Zeros, unless given.
  Initialiser init_state{};
  Initialiser init_memory{};
};

/// The carry is h.
struct RNNCell : Layer {
  RNNCell(std::int64_t in, std::int64_t hidden, const CellOptions& options = {}) : RNNCell(in, hidden, tanh, options) {}
  RNNCell(std::int64_t in, std::int64_t hidden, const Activation& activation, const CellOptions& options = {});
};

/// The carry is (h, c).
struct LSTMCell : Layer {
  LSTMCell(std::int64_t in, std::int64_t hidden, const CellOptions& options = {});
};

/// The carry is h.
struct GRUCell : Layer {
  GRUCell(std::int64_t in, std::int64_t hidden, const CellOptions& options = {});
};

}  // namespace weft::nn
