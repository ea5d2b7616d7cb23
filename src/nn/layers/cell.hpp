#pragma once

#include "nn/model/blueprint.hpp"
#include "weft/nn/cells.hpp"

namespace weft::detail {

/// One of Weft's cells, in two halves: what depends only on the input is one product for a whole sequence.
struct Cell {
  enum class Kind : std::uint8_t { rnn, lstm, gru };

  Kind kind;
  std::int64_t in;
  std::int64_t hidden;
  nn::Activation activation{};
  /// If not 0, the size that `weight_hr` takes h to.
  std::int64_t projection = 0;
  /// Follows the name of each parameter.
  std::string suffix{};

  std::string_view name() const;
  /// The size of h.
  std::int64_t out() const { return projection > 0 ? projection : hidden; }
  /// Adds its parameters to `layer`.
  void declare(const nn::CellOptions& options, Blueprint& layer) const;

  /// The input's share of the gates: [..., gates hidden].
  Tensor project(const LayerCall& call, const Tensor& x) const;
  /// `given` once it has been checked, or the first carry if that is empty, for one step's share `gates`.
  Tree start(const LayerCall& call, const Tensor& gates, const Tree& given) const;
  /// (h, next carry).
  std::pair<Tensor, Tree> step(const LayerCall& call, const Tensor& gates, const Tree& carry) const;
  /// The h of the step that left `carry`.
  Tensor output(const Tree& carry) const { return carry.at(kind == Kind::lstm ? "0" : ""); }
};

}  // namespace weft::detail
