#pragma once

// A traced function as data: to print it, or to run it on values of another kind.

#include "weft/ops/creation.hpp"
#include "weft/transform/flat.hpp"

namespace weft {

namespace detail {
struct Program;
}  // namespace detail

struct Operation;

/// The operations of a traced function. Its inputs are the tensors of the arguments, in order.
class Program {
 public:
  /// Traces `f` on placeholders like `leaves`. Users call `make_program`.
  Program(const detail::FlatFunction& f, const detail::Leaves& leaves);
  explicit Program(std::shared_ptr<const detail::Program> program) : program_(std::move(program)) {}

  std::size_t input_count() const;
  /// Without dead code, repeated work or operations that change nothing. The inputs come first, and a last one named
  /// "return" has the results as its operands.
  std::vector<Operation> operations() const;
  /// The same function, with each `scan` written out step by step.
  Program unrolled() const;

  /// A line per operation, as it was traced.
  friend std::string to_string(const Program& program);
  friend std::ostream& operator<<(std::ostream& out, const Program& program);
  /// The same as a graph, in Graphviz's DOT language.
  friend std::string to_graphviz(const Program& program);

 private:
  std::shared_ptr<const detail::Program> program_;
};

/// One primitive, applied. Fields that it has no use for are zero or empty.
struct Operation {
  /// Such as "add", "matmul" or "sum".
  std::string name;
  /// Of its result.
  Spec spec{};
  /// The positions of earlier operations, and their Specs. Those of an element-wise operation broadcast.
  std::vector<std::size_t> operands{};
  std::vector<Spec> operand_specs{};
  /// The elements of a "constant". A "fill" has the one element that it repeats.
  Tensor value{};
  /// What a reduction runs over, a transpose's order, or the one axis of an operation that has one.
  std::vector<int> axes{};
  /// Of a "slice" or a "pad". For an "input" or a "result", `start` says which.
  std::int64_t start = 0;
  std::int64_t step = 0;
  /// Of a convolution or a pool: one for each of the last axes, which its window slides over.
  struct WindowAxis {
    std::int64_t size, stride, dilation, padding_before;
  };
  std::vector<WindowAxis> window{};
  /// Of a "loop": one step, and how many there are at most, or -1 if there is no bound.
  std::optional<Program> body{};
  std::int64_t steps = 0;
};

template <class F = Tensor (*)(const Tensor&), class... Args>
Program make_program(F f, const Args&... args) {
  const auto packed = detail::pack(args...);
  const auto flat = [&](const detail::Leaves& leaves) {
    return detail::flatten(std::apply(f, detail::unflatten(packed, leaves)));
  };
  return {std::cref(flat), detail::flatten(packed)};
}

namespace detail {
void check_input_count(std::size_t needed, std::size_t given);
}  // namespace detail

/// Runs a Program on values of any type `T`, and returns its results. `algebra(operation, operands)` gives the value
/// of one Operation from a `std::vector<T>`.
template <class T, class Algebra>
std::vector<T> interpret(const Program& program, std::vector<T> inputs, Algebra&& algebra) {
  detail::check_input_count(program.input_count(), inputs.size());
  std::vector<T> values = std::move(inputs);
  std::vector<T> operands;
  const std::vector<Operation> operations = program.operations();
  for (const Operation& operation : std::span(operations).subspan(values.size())) {
    operands.clear();
    for (const std::size_t position : operation.operands) operands.push_back(values[position]);
    if (&operation != &operations.back()) values.push_back(algebra(operation, std::as_const(operands)));
  }
  return operands;
}

/// A function that gives what `f` would, but with placeholders for tensors. It checks every shape, and computes nothing
/// from the arguments, which may be placeholders or real.
template <class F = Tensor (*)(const Tensor&)>
auto eval_shape(F f) {
  return [f = std::move(f)](const auto&... args) {
    const auto without_values = [](const Tensor& x) { return placeholder(x.spec()); };
    return tree_map(without_values, std::apply(f, tree_map(without_values, detail::pack(args...))));
  };
}

}  // namespace weft
