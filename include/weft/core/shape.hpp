#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>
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

}  // namespace detail

/// The sizes of a tensor's axes, outermost first. At most `kMaxRank` of them.
class Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;
  using iterator = std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<detail::AnyInteger> sizes) : Shape() {
    for (const auto size : sizes) push_back(size.value);
  }
  template <std::integral T>
  Shape(const std::vector<T>& sizes) : Shape() {
    for (const T size : sizes) push_back(static_cast<std::int64_t>(size));
  }

  Shape(const Shape& other) : sizes_(other.sizes_), rank_(other.rank_) {
    if (is_long()) sizes_.many = copy_to_heap();
  }
  Shape(Shape&& other) noexcept : sizes_(other.sizes_), rank_(other.rank_) {
    if (is_long()) other.rank_ = 0;
  }
  Shape& operator=(Shape other) noexcept {
    std::swap(sizes_, other.sizes_);
    std::swap(rank_, other.rank_);
    return *this;
  }
  // If the initialisation of a nested aggregate throws, GCC 12 destroys some members twice, and warns of its own fault.
  // `free_heap` makes the second time harmless.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
  ~Shape() {
    if (rank_ > kInlineRank) free_heap();
  }
#pragma GCC diagnostic pop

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

  const_iterator begin() const { return is_long() ? sizes_.many : sizes_.few.data(); }
  const_iterator end() const { return begin() + rank_; }
  iterator begin() { return is_long() ? sizes_.many : sizes_.few.data(); }
  iterator end() { return begin() + rank_; }

  void push_back(std::int64_t size) {
    if (rank_ >= kInlineRank) return push_back_on_heap(size);
    sizes_.few[static_cast<std::size_t>(rank_++)] = size;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a.begin()[axis] != b.begin()[axis]) return false;
    }
    return true;
  }

 private:
  /// Every op of a graph holds several Shapes, and few have more axes than this. The rest go on the heap.
  static constexpr int kInlineRank = 4;

  bool is_long() const { return rank_ > kInlineRank; }
  /// With room for kMaxRank sizes.
  std::int64_t* copy_to_heap() const;
  void push_back_on_heap(std::int64_t size);
  [[gnu::noinline]] void free_heap() noexcept;

  union Sizes {
    std::array<std::int64_t, kInlineRank> few;
    std::int64_t* many;
  };

  Sizes sizes_{};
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
