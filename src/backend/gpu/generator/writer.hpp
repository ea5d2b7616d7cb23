#pragma once

#include "backend/gpu/generator/routine.hpp"
#include "codegen/c_expression.hpp"
#include "core/fail.hpp"

namespace weft::detail::gpu {

using c::combination, c::expression, c::literal, c::multiply_add, c::type_name;

/// Builds the text and the arguments of one Routine.
///
/// In the text, `block` and `thread` say who is running, `p2` is the position on axis 2, and `v5` is the value of
/// step 5. Positions have the type `index`, which has 32 bits if every size and offset used allows it.
class Writer {
 public:
  explicit Writer(const CodeOptions& options) : options_(options) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  /// A size or a stride, as an `index`.
  std::string number(std::int64_t value);
  /// A typed pointer.
  std::string buffer(Location location, DType dtype);
  /// The elements from the start of a view of `domain` to the current position.
  std::string offset(const Shape& domain, const Strides& strides);
  std::string element(const Shape& domain, const Access& access, DType dtype);

  /// Declares the positions on `axes`, from their rank in row-major order.
  void unravel(const std::string& flat, const Shape& domain, AxisMask axes);
  /// Declares the value of a step that is neither a reduction nor a product. Where the text `only_if` is false, the
  /// step touches no memory.
  void step(const Region& region, int index, std::string_view only_if = "");
  void store(const Region& region, const Store& store);
  /// For a guarded product at the current position: if the variable `total` is not finite, sums the depths from `begin`
  /// to `end` into it again, without the guarded zeros.
  void repair(const Product& product, std::string_view begin, std::string_view end);
  /// All that follows a product at the current position, given its value.
  void epilogue(const Product& product, std::string_view total);
  /// What must precede a statement that writes to `slot`.
  std::string guard(int slot);

  /// Notes that indices may reach `value`.
  void reach(std::int64_t value) { largest_index_ = std::max(largest_index_, value); }
  Routine finish(std::int64_t blocks, std::int64_t shared_bytes) &&;

 private:
  std::string wide_number(std::int64_t value);

  const CodeOptions& options_;
  Routine routine_;
  std::string head_;
  std::string body_;
  std::int64_t largest_index_ = 0;
};

inline std::string value_name(int step) { return fmt::format("v{}", step); }

}  // namespace weft::detail::gpu
