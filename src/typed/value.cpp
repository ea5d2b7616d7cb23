#include "weft/typed/value.hpp"

#include <fmt/format.h>

#include <ranges>

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

/// The same values and ties, which every open transform but the tape can still follow.
Tensor off_tape(const Tensor& x) {
  if (!x.defined() || !node_of(x).scopes.contains(*Scope::tape())) return x;
  const TapePause pause(true);
  return with_tie(apply(Op::identity, x.shape(), x.dtype(), {x}), tie_of(x));
}

}  // namespace

TypedValue TypedValue::empty_variable() {
  TypedValue value;
  value.role_ = Role::variable;
  return value;
}

TypedValue TypedValue::constant(Tensor x) {
  TypedValue value;
  value.tensor_ = std::move(x);
  return value;
}

TypedValue TypedValue::variable(const Tensor& x) {
  if (!is_inexact(x.dtype()))
    fail("typed::Variable: the tensor is {}, which has no derivative. Use a Constant.", x.spec());
  TypedValue value = empty_variable();
  value.leaf_ = off_tape(x);
  value.tensor_ = make_variable(value.leaf_, Scope::tape(), kTapeVariable);
  return value;
}

TypedValue TypedValue::result(Tensor x, bool follows_cut) {
  TypedValue value = constant(std::move(x));
  value.role_ = Role::result;
  value.follows_cut_ = follows_cut;
  return value;
}

Tensor TypedValue::leaf() const {
  if (role_ == Role::constant) return tensor_;
  return role_ == Role::variable ? leaf_ : off_tape(tensor_);
}

void TypedValue::replace_leaf(const Tensor& before, const Tensor& after) {
  if (TensorAccess::pointer(before) == TensorAccess::pointer(after) && tie_of(before) == tie_of(after)) return;
  if (role_ == Role::constant) {
    tensor_ = after;
    return;
  }
  follows_cut_ = follows_cut_ || role_ == Role::result;
  role_ = Role::variable;
  tensor_ = leaf_ = off_tape(after);
  // Under `grad` it stays off the tape, or every gradient would be on it, and keep its graph.
  if (after.defined() && is_inexact(after.dtype()) && !node_of(after).scopes.any_open(Scope::Kind::derivative)) {
    tensor_ = make_variable(leaf_, Scope::tape(), kTapeVariable);
  }
}

Tensor TypedValue::gradient(const Gradients& found, const TypedValue& result) const {
  if (role_ == Role::result) {
    fail("backward: this Variable is the result of an op. Ask for one that was constructed, or made by unfreeze.");
  }
  if (!is_variable(node_of(tensor_), *Scope::tape())) {
    fail("backward: this Variable is an argument of grad or its kin. Inside those, take derivatives with grad too.");
  }
  if (result.follows_cut_ && !follows_cut_) {
    fail(
        "backward: the result has come out of jit or another transform, where the tape ends. Call backward inside "
        "it, or use grad around it.");
  }
  const std::uint64_t tie = tie_of(leaf_);
  if (tie == 0) return found[tensor_];
  Leaves parts{zeros_like(leaf_)};
  for (const auto& [variable, part] : std::views::values(found.found_)) {
    if (tie_of(node_of(variable).inputs[0]) == tie) parts.push_back(part);
  }
  return with_tie(add_all(parts), tie);
}

const Tensor& require_sizes(const Tensor& x, const Sizes& sizes) {
  bool fits = x.rank() == sizes.rank;
  for (int axis = 0; fits && axis < sizes.rank; ++axis) fits = may_equal(sizes[axis], x.shape()[axis]);
  if (fits) return x;
  std::vector<std::string> names;
  for (int axis = 0; axis < sizes.rank; ++axis) {
    names.push_back(sizes[axis] == typed::dynamic ? "dynamic" : std::to_string(sizes[axis]));
  }
  fail("typed: the type has the sizes [{}], but the tensor has shape {}.", fmt::join(names, ", "), x.shape());
}

}  // namespace weft::detail
