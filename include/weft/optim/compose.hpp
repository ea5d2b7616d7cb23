#pragma once

// Rules that are made of other rules. They nest.

#include "weft/optim/rule.hpp"
#include "weft/tree/paths.hpp"

namespace weft::optim {

/// Hands the change that each rule gives to the next, as its gradient. Without any, the change is the gradient.
class Chain : public Rule {
 public:
  Chain() : Chain(std::vector<Rule>()) {}
  Chain(std::initializer_list<Rule> rules) : Chain(std::vector<Rule>(rules)) {}
  explicit Chain(std::vector<Rule> rules);
};

/// Gives each parameter the first rule whose filter chooses it. The path "" chooses all that are left. A parameter
/// without a rule is an error, and so is a rule without a parameter.
class PerPath : public Rule {
 public:
  using Entry = std::pair<PathFilter, Rule>;

  PerPath(std::initializer_list<Entry> entries) : PerPath(std::vector<Entry>(entries)) {}
  explicit PerPath(std::vector<Entry> entries);
};

/// Trains a copy of each parameter in the wider `dtype`, and rounds it into the model after each update, so that small
/// changes add up. An element that was changed from outside replaces its copy. It goes around a Chain, never inside.
class MixedPrecision : public Rule {
 public:
  explicit MixedPrecision(const Rule& rule, DType dtype = DType::f32);
};

}  // namespace weft::optim
