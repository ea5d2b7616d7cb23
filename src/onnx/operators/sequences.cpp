// Sequences and optional values, inside a graph. They exist only while it is traced, so their positions must be known.

#include "onnx/operators/helpers.hpp"

namespace weft::detail::onnx {

namespace {

/// The position that an input gives, which is at most `last`. Without that input it is `last`.
std::int64_t place_in_sequence(const Call& c, std::size_t input, std::int64_t last) {
  const std::int64_t length = std::ssize(c.sequence(0)), given = c.has(input) ? c.known_integer(input) : last;
  const std::int64_t place = given < 0 ? given + length : given;
  if (place < 0 || place > last) fail("the position is {}, but the sequence has {} tensors.", given, length);
  return place;
}

Values with_inserted(const Call& c) {
  Leaves items = c.sequence(0);
  items.insert(items.begin() + place_in_sequence(c, 2, std::ssize(items)), c[1]);
  return {Value(items)};
}

Values with_erased(const Call& c) {
  Leaves items = c.sequence(0);
  items.erase(items.begin() + place_in_sequence(c, 1, std::ssize(items) - 1));
  return {Value(items)};
}

Values split_into_sequence(const Call& c) {
  const int axis = c.axis(0, c[0].rank());
  const std::int64_t length = c[0].size(axis);
  const bool is_even = !c.has(1) || c[1].rank() == 0;
  const Integers sizes = c.has(1) ? c.known_integers(1) : Integers{1};
  Leaves parts;
  for (std::int64_t start = 0; is_even ? start < length : parts.size() < sizes.size();) {
    const std::int64_t size = is_even ? std::min(sizes[0], length - start) : sizes[parts.size()];
    if (size < (is_even ? 1 : 0) || size > length - start)
      fail("a part of {} does not fit the length {}.", size, length);
    const Tensor part = slice(c[0], axis, start, start + size);
    parts.push_back(c.has(1) || c.flag("keepdims", true) ? part : squeeze(part, axis));
    start += size;
  }
  return {Value(parts)};
}

bool has_element(const Call& c) { return c.has(0) || (!c.values().empty() && c.values()[0].sequence != nullptr); }

}  // namespace

Operators sequence_operators() {
  using C = const Call&;
  return {
      {"ConcatFromSequence",
       +[](C c) { return (c.flag("new_axis") ? stack : concat)(c.sequence(0), c.integer("axis")); }, "axis new_axis"},
      {"OptionalGetElement", +[](C c) { return has_element(c) ? c.values() : Values{c[0]}; }},
      {"OptionalHasElement", +[](C c) { return scalar(has_element(c)); }},
      {"SequenceAt", +[](C c) { return c.sequence(0)[place_in_sequence(c, 1, std::ssize(c.sequence(0)) - 1)]; }},
      {"SequenceConstruct", +[](C c) { return Values{Value(c.from(0))}; }},
      {"SequenceEmpty", +[](C /*c*/) { return Values{Value(Leaves())}; }, "dtype"},
      {"SequenceErase", with_erased},
      {"SequenceInsert", with_inserted},
      {"SequenceLength", +[](C c) { return scalar(std::int64_t{std::ssize(c.sequence(0))}); }},
      {"SplitToSequence", split_into_sequence, "axis keepdims"},
  };
}

}  // namespace weft::detail::onnx
