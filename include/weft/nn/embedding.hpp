#pragma once

#include "weft/nn/init.hpp"

namespace weft::nn {

/// The rows of `weight` at `indices`. One that is negative or too large throws. The row `padding_idx` gets no gradient.
Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<std::int64_t> padding_idx = {});

struct EmbeddingOptions {
  /// A row that starts as zeros, and is not trained.
  std::optional<std::int64_t> padding_idx{};
  Initialiser init_weight{};
};

/// Input: integers [...]. Output: [..., features]. Parameters: `weight` [count, features], standard normal.
///
/// With several counts, the input is one tensor of indices for each, and `weight` is [counts..., features].
struct Embedding : Layer {
  Embedding(const Axes& count, std::int64_t features, const EmbeddingOptions& options = {});
};

struct SinusoidalOptions {
  /// The frequencies fall from the largest to the smallest in equal ratios.
  double min_freq = 1e-4;
  double max_freq = 1;
  /// sqrt(2 / features), unless given.
  std::optional<double> scale{};
  /// Whether frequencies count turns, and not radians.
  bool full_turns = false;
};

/// From positions [...] to [..., features]: the sines of features / 2 angles, and then their cosines.
Tensor sinusoidal_embedding(const Tensor& positions, std::int64_t features, const SinusoidalOptions& options = {});

/// Integer positions give the dtype that the layer was set up with, which its state `_unit` holds. No parameters.
struct SinusoidalPositionalEmbedding : Layer {
  explicit SinusoidalPositionalEmbedding(std::int64_t features, const SinusoidalOptions& options = {});
};

struct RotaryOptions {
  double base = 10000;
  /// The axis of the sequence.
  std::int64_t axis = -2;
};

/// Turns each pair (i, i + d / 2) on the last axis, of size d, by the angle position / base^(2 i / d). `positions` is
/// [length], or [batch, length], or undefined for 0, 1, ...
Tensor rotary_embedding(const Tensor& x, const Tensor& positions = {}, RotaryOptions options = {});

/// The same with the caller's cosines and sines of the angles, such as those of a model with scaled frequencies. They
/// broadcast to the shape of `x`, with d / 2 on the last axis.
Tensor apply_rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines);

/// The cosines and the sines that `rotary_embedding` uses, each of shape [positions..., features / 2]. They are float64
/// if the positions are, and otherwise float32.
std::pair<Tensor, Tensor> rotary_tables(const Tensor& positions, std::int64_t features, double base = 10000);

/// Input: x [..., length, features], or (x, positions). Output: like x. No parameters or state.
struct RotaryPositionalEmbedding : Layer {
  explicit RotaryPositionalEmbedding(std::int64_t features, RotaryOptions options = {});
};

}  // namespace weft::nn
