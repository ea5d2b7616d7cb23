#include "weft/typed/value.hpp"

#include <fmt/format.h>

#include <atomic>
#include <ranges>

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "tensor/walk.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

bool is_on_tape(const Tensor& x) { return x.defined() && node_of(x).scopes.contains(*Scope::tape()); }

/// The same values and ties, which every open transform but the tape can still follow.
Tensor off_tape(const Tensor& x) {
  if (!is_on_tape(x)) return x;
  const TapePause pause(true);
  return with_tie(apply(Op::identity, x.shape(), x.dtype(), {x}), tie_of(x));
}

/// `leaf`, marked as cut off from each variable that `on_tape` descends from.
Tensor cut_off(const Tensor& leaf, const Tensor& on_tape) {
  if (!is_on_tape(on_tape)) return leaf;
  const Scope& tape = *Scope::tape();
  const Subgraph graph(
      std::span(&on_tape, 1), [&](const Node& node) { return node.scopes.contains(tape); },
      [](const Node& node, std::size_t /*input*/) { return node.op != Op::stop_gradient; });
  Cut cut{Cut::Cause::tree_tool, {}};
  for (int position = 0; position < graph.size(); ++position) {
    if (is_variable(node_of(graph[position]), tape)) cut.variables.emplace_back(TensorAccess::pointer(graph[position]));
  }
  CutSet cuts = node_of(leaf).cuts;
  cuts.add(std::make_shared<const Cut>(std::move(cut)));
  return with_cuts(leaf, std::move(cuts));
}

// A value can descend from a variable only if it was put back after that variable was read. So time moves on with each
// read, and stands still while one thread puts the leaves of one tree back.
thread_local std::uint64_t now = 1;

void let_time_pass() {
  static std::atomic<std::uint64_t> clock = 2;
  now = clock.fetch_add(1, std::memory_order_relaxed);
}

std::int64_t new_family() {
  static std::atomic<std::int64_t> counter = 1;
  return counter.fetch_add(1, std::memory_order_relaxed);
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
  value.leaf_ = node_of(x).cuts.empty() ? off_tape(x) : with_cuts(off_tape(x), {});
  let_time_pass();
  value.birth_ = now;
  value.start_on_tape();
  return value;
}

void TypedValue::start_on_tape() {
  if (family_ == 0) family_ = new_family();
  tensor_ = make_variable(leaf_, Scope::tape(), kTapeVariable, family_, node_of(leaf_).cuts);
  leaf_ = cut_off(leaf_, tensor_);
}

TypedValue TypedValue::result(Tensor x, std::uint64_t last_cut) {
  TypedValue value = constant(std::move(x));
  value.role_ = Role::result;
  value.last_cut_ = last_cut;
  return value;
}

Tensor TypedValue::leaf() const {
  if (role_ == Role::constant) return tensor_;
  return role_ == Role::variable ? leaf_ : cut_off(off_tape(tensor_), tensor_);
}

Tensor TypedValue::read_leaf() const {
  if (role_ != Role::constant) let_time_pass();
  return leaf();
}

void TypedValue::replace_leaf(const Tensor& before, const Tensor& after) {
  if (TensorAccess::pointer(before) == TensorAccess::pointer(after) && tie_of(before) == tie_of(after)) return;
  if (role_ == Role::constant) {
    tensor_ = after;
    return;
  }
  birth_ = now;
  if (role_ == Role::result || last_cut_ != 0) last_cut_ = now;
  if (is_on_tape(after)) {  // as when a model is rebuilt from a vector that is a variable
    *this = result(after, last_cut_);
    return;
  }
  role_ = Role::variable;
  tensor_ = leaf_ = after;
  // Under `grad` it stays off the tape, or every gradient would be on it, and keep its graph.
  if (after.defined() && is_inexact(after.dtype()) && !node_of(after).scopes.any_open(Scope::Kind::derivative)) {
    start_on_tape();
  }
}

Tensor TypedValue::gradient(const Gradients& found, const TypedValue& result) const {
  if (role_ == Role::result) {
    fail("backward: this Variable is the result of an op. Ask for one that was constructed, or made by unfreeze.");
  }
  if (!is_variable(node_of(tensor_), *Scope::tape())) {
    fail("backward: this Variable is an argument of grad or its kin. Inside those, take derivatives with grad too.");
  }
  if (result.last_cut_ > birth_) {
    fail(
        "backward: the result has come out of jit or another transform, where the tape ends. Call backward inside "
        "it, or use grad around it.");
  }
  const std::uint64_t tie = tie_of(leaf_);
  if (found.reached(tensor_) && tie == 0) return found.found_.at(&node_of(tensor_)).second;
  Leaves parts;
  bool reached_a_copy = false;
  for (const auto& [variable, part] : std::views::values(found.found_)) {
    if (tie != 0 && tie_of(node_of(variable).inputs[0]) == tie) parts.push_back(part);
    reached_a_copy = reached_a_copy || node_of(variable).attributes.as<VariableMark>().family == family_;
  }
  if (parts.empty() && reached_a_copy) {
    fail(
        "backward: the result comes from another version of this Variable. Tree tools and optimisers make new "
        "Variables, so ask for the one that was used, or differentiate through them with grad.");
  }
  return parts.empty() ? zeros_like(leaf_) : add_all(parts);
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
