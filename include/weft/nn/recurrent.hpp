#pragma once
// Layers that run a cell along a sequence, as one `scan`.
//
// The input is x [time, batch, ...], or (x, carry, lengths), or a Tree with "x" and any of those by name:
//
//   "carry"    what to start from.
//   "lengths"  integers [batch], each from 1 to the time. Past its length, a sequence's outputs are zeros and its carry
//              stays as it is.
//
// With `return_carry`, the output is (output, last carry).

#include "weft/nn/cells.hpp"
#include "weft/nn/containers.hpp"

namespace weft::nn {

struct RecurrenceOptions {
  /// Whether the output is that of every step, and not only the last one's.
  bool return_sequence = false;
  /// Whether sequences are [batch, time, ...].
  bool batch_first = false;
  /// Goes from the end of each sequence to its start. Each output keeps the position of its input.
  bool reverse = false;
  bool return_carry = false;
};

/// Parameters and state: the cell's. It adds no level.
struct Recurrence : Layer {
  explicit Recurrence(const Layer& cell, RecurrenceOptions options = {});
};

/// A cell that takes one step's x and gives its output, and keeps the carry in its state, under "carry". An empty carry
/// starts afresh: `update_state(state, "carry", {})`. It adds no level.
struct StatefulRecurrentCell : Layer {
  explicit StatefulRecurrentCell(const Layer& cell);
};

struct BidirectionalOptions {
  /// A copy of the forward cell, with parameters of its own, unless given.
  std::optional<Layer> backward_cell{};
  /// Joins the two output sequences. An empty Connection leaves them packed.
  Connection merge = concatenate(-1);
  bool batch_first = false;
};

/// Two Recurrences, "forward" and "backward", which give their sequences. It takes lengths, but no carry.
struct BidirectionalRNN : Layer {
  explicit BidirectionalRNN(const Layer& cell, const BidirectionalOptions& options = {});
};

// Stacks of cells, with PyTorch's parameters: those of a cell, with "_l0", "_l1", ... after each name, and then
// "_reverse" for the second direction. The output is the last layer's sequence. A carry is [layers directions, batch,
// hidden], and an LSTM's is two of those. With `dropout`, which acts between the layers, they have a Dropout's state.

struct RNNOptions {
  std::int64_t num_layers = 1;
  Activation nonlinearity = tanh;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  bool return_carry = false;
};

struct LSTMOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  /// If not 0, h is projected to this size by the parameter `weight_hr`.
  std::int64_t proj_size = 0;
  bool return_carry = false;
};

struct GRUOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  bool return_carry = false;
};

struct RNN : Layer {
  RNN(std::int64_t in, std::int64_t hidden, const RNNOptions& options = {});
};
struct LSTM : Layer {
  LSTM(std::int64_t in, std::int64_t hidden, const LSTMOptions& options = {});
};
struct GRU : Layer {
  GRU(std::int64_t in, std::int64_t hidden, const GRUOptions& options = {});
};

}  // namespace weft::nn
