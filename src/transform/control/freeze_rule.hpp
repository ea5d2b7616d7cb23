#pragma once

// A custom rule is needed after its function has returned, when the variables that it refers to may have changed or
// gone. So it is frozen when the function is called.

#include "transform/control/custom.hpp"
#include "weft/transform/custom.hpp"

namespace weft::detail {

/// What is known of the C++ type of a rule.
struct RuleType {
  const std::type_info& type;
  RuleReach reach;
};

/// Replaces the rule's function by one that gives what it would give now, or else throws. The tensors that this needs
/// are appended to `given`. It also sets `is_linear`.
void freeze_rule(CustomRule& rule, const RuleType& type, Leaves& given, const Leaves& results);

}  // namespace weft::detail
