#pragma once

// A Program with its views folded away: each remaining value reads others through a Layout.

#include <deque>

#include "compiler/compile.hpp"

namespace weft::detail {

struct Use {
  int value;
  /// Into the value's buffer, whether or not it will get one. Over the user's `domain` if the user works point by
  /// point, and otherwise over `shape`.
  Layout layout;
  Shape shape;
  /// Whether the user reads it out of order, and so needs it in memory.
  bool in_memory = false;
  /// For the source of a gather: the elements by which each unit of the index moves the read.
  std::int64_t index_stride = 0;
};

/// Generated code has three more kinds of step.
enum class Form : std::uint8_t {
  plain,
  total,    // a reduction that is only stored: see Step::reduced
  scatter,  // a scatter_add or a put that is a Region's store. Its last use is what it starts from
  pieces,   // a concat that is a step: see pieces.hpp
};

struct Value {
  Op op;
  DType dtype;
  Shape shape;
  Attributes attributes{};
  std::vector<Use> uses{};
  /// Which of the Program's outputs it is, if any. Each output has a value of its own.
  int output = -1;
  Form form = Form::plain;
  bool can_be_generated = true;
  /// Of Form::pieces: one per use, without the axes of size 1.
  std::unique_ptr<std::vector<Box>> boxes{};

  /// What it iterates over.
  const Shape& domain() const { return is_reduction() || form == Form::scatter ? uses[0].shape : shape; }
  bool is_source() const { return kind_of(op) == OpKind::source; }
  /// Its results are the values right after it.
  bool is_compound() const { return kind_of(op) == OpKind::compound; }
  bool is_reduction() const { return kind_of(op) == OpKind::reduction; }
  bool reduces_rows() const { return is_reduction() && form == Form::plain; }
  /// Whether it can be a step of a Region.
  bool is_pointwise() const {
    return kind_of(op) == OpKind::elementwise || is_reduction() || op == Op::gather || form != Form::plain;
  }
};

struct User {
  int value;
  int use;
};

struct Dataflow {
  /// The inputs first, and users after what they use. Unlike a vector, a deque fits in the gaps that the graph left.
  std::deque<Value> values;
  std::vector<std::vector<User>> users;
  int update_count = 0;
  /// Whether a check may share a kernel with its users, and so run after an input has been overwritten.
  bool fuses_checks = false;

  int size() const { return static_cast<int>(values.size()); }
  const Value& operator[](int id) const { return values[id]; }
  const Use& operator[](User user) const { return values[user.value].uses[user.use]; }
  bool is_update(int id) const { return values[id].output >= 0 && values[id].output < update_count; }

  /// If a use reads all of a value in order, the axes along which it repeats it: none, for a read point for point.
  /// Axes of size 1 are not counted, here or anywhere in fusion.
  std::optional<AxisMask> repeated_axes(User user) const;
};

Dataflow resolve_views(const Program& program, const CompileOptions& options, const Target& target);

inline Shape squeezed(const Shape& shape) { return without_axes(shape, unit_axes(shape)); }

}  // namespace weft::detail
