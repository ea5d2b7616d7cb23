#pragma once

// The operators that Weft can run. Each family has a file with a table of small functions over public ops.

#include <variant>

#include "onnx/import/call.hpp"
#include "weft/ops/operand.hpp"

namespace weft::detail::onnx {

struct Operator {
  using Unary = Tensor (*)(const Tensor&);
  using Binary = Tensor (*)(const Operand&, const Operand&);

  std::string_view name;
  std::variant<Unary, Binary, Tensor (*)(const Call&), Values (*)(const Call&)> function;
  /// Those that it knows, with spaces between them. One that may have only some values is written "mode=linear|cubic".
  std::string_view attributes{};
  /// A digit for each input that is a setting, and never a weight.
  std::string_view settings{};
  /// If not 0, an export writes the node again as it is, provided that it comes from this opset or a later one.
  int since = 0;

  Values operator()(const Call& call) const;
  /// Why it cannot run the node, or empty if it can.
  std::string objection(const Node& node) const;
  bool is_setting(std::size_t input) const;
};

/// Null if there is none.
const Operator* find_operator(const Node& node);

using Operators = std::vector<Operator>;

Operators arithmetic_operators();
Operators attention_operators();
Operators control_operators();
Operators detection_operators();
Operators indexing_operators();
Operators normalisation_operators();
Operators product_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators window_operators();
/// Those of the domain "weft", which the exporter writes as local functions.
Operators weft_operators();

}  // namespace weft::detail::onnx
