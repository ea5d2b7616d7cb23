#pragma once

#include "weft/tree/tree.hpp"

namespace weft::detail {

/// What a rule sees of one parameter at one step. That is always float32 or float64: a half type is widened, and a
/// complex parameter has its two parts on a new last axis.
struct RuleInput {
  const Tree& hyperparameters;  // float64 tensors of rank 0
  const Tensor& step;           // int64, and 1 at the first update
  const Tree& state;
  const Tensor& parameter;
  const Tensor& gradient;
};

struct RuleOutput {
  Tree state;
  Tensor change;  // subtracted from the parameter
};

/// An optimiser's arithmetic for one parameter. It knows nothing of trees.
struct RuleDefinition {
  Tree hyperparameters;
  Tree (*init)(const Tensor& parameter);
  RuleOutput (*apply)(const RuleInput& input);
};

}  // namespace weft::detail

namespace weft::optim {

/// Holds any optimiser rule. Bad hyperparameters are refused here.
class Rule {
 public:
  template <class T>
    requires requires(const T& rule) { weft_define_rule(rule); }
  Rule(const T& rule) : definition_(weft_define_rule(rule)) {}

 private:
  friend const detail::RuleDefinition& weft_definition(const Rule& rule) { return rule.definition_; }

  detail::RuleDefinition definition_;
};

}  // namespace weft::optim
