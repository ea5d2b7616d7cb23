#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

inline constexpr int kMaxRank = 10;

namespace detail {

/// Lets a braced list mix integer types without a narrowing error.
struct AnyInteger {
  template <std::integral T>
  constexpr AnyInteger(T integer) : value(static_cast<std::int64_t>(integer)) {}
  std::int64_t value;
};

[[noreturn]] void throw_rank_too_high();

}  // namespace detail

/// The sizes of a tensor's axes, outermost first. At most `kMaxRank` of them.
class Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;
  using iterator = std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<detail::AnyInteger> sizes) {
    for (const auto size : sizes) push_back(size.value);
  }
  template <std::integral T>
  Shape(const std::vector<T>& sizes) {
    for (const T size : sizes) push_back(static_cast<std::int64_t>(size));
  }

  int rank() const { return rank_; }
  /// The number of axes, as for any container. `elements()` multiplies them.
  std::size_t size() const { return static_cast<std::size_t>(rank_); }
  bool empty() const { return rank_ == 0; }
  std::int64_t elements() const {
    std::int64_t product = 1;
    for (const std::int64_t size : *this) product *= size;
    return product;
  }

  /// A negative axis counts from the end. Unchecked; `Tensor::size(axis)` checks.
  std::int64_t operator[](std::int64_t axis) const { return begin()[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t& operator[](std::int64_t axis) { return begin()[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t back() const { return (*this)[-1]; }

  const_iterator begin() const { return sizes_.data(); }
  const_iterator end() const { return begin() + rank_; }
  iterator begin() { return sizes_.data(); }
  iterator end() { return begin() + rank_; }

  void push_back(std::int64_t size) {
    if (rank_ == kMaxRank) detail::throw_rank_too_high();
    begin()[rank_++] = size;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a.begin()[axis] != b.begin()[axis]) return false;
    }
    return true;
  }

 private:
  std::array<std::int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// One axis or several. Negative axes count from the end.
class Axes {
 public:
  template <std::integral T>
  Axes(T axis) : axes_{axis} {}
  Axes(std::initializer_list<detail::AnyInteger> axes) : axes_(axes) {}
  template <std::integral T>
  Axes(const std::vector<T>& axes) : axes_(axes) {}

  std::size_t size() const { return axes_.size(); }
  const std::int64_t* begin() const { return axes_.begin(); }
  const std::int64_t* end() const { return axes_.end(); }

 private:
  Shape axes_;
};

/// Such as "[32, 10]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace weft
