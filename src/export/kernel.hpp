#pragma once

// Each kernel of a Plan becomes a static function of plain loops, with a pointer for each slot that it touches. In its
// text, `p2` is the position on axis 2, and `v5` the value of step 5.

#include "codegen/c_expression.hpp"
#include "codegen/plan.hpp"
#include "export/text.hpp"

namespace weft::detail::c99 {

using c::type_name;

/// For each axis, the variable that holds the position there. It is empty where that is 0.
using Point = std::vector<std::string>;

class KernelWriter : public Text {
 public:
  struct Parameter {
    int slot;
    DType dtype;
    bool is_written;
    std::string name;
  };

  /// Not for a loop or a host call.
  explicit KernelWriter(const Kernel& kernel);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  /// Whether it returns a status: 0, or one more than the number of a check that failed.
  bool can_fail() const { return can_fail_; }
  /// The function's body, with its braces.
  std::string block() const;

 private:
  // kernel.cpp
  std::string element(const Access& access, DType dtype, const Point& point, const std::string& index = "");
  /// Opens a loop unless the size is 1, and returns the number of blocks that it opened.
  std::size_t open_loop(std::string& position, const std::string& name, std::int64_t size);
  std::size_t open_loops(Point& point, const Shape& domain, AxisMask axes);
  /// Declares every step but the reductions, and writes every store but theirs. `product` is the value of a matmul.
  void write_point(const Region& region, const Point& point, const std::string& product = "");
  std::string value_of(const Region& region, int step) const;
  void write(const Scatter& scatter);

  // region.cpp
  void write(const Region& region);

  // product.cpp
  struct Tile;
  void write(const Product& product);
  void write_sums(const Product& product, const Tile& tile, Point point, bool is_careful);
  void write_dot_products(const Product& product, Point point);
  std::string factor(const Product& product, int operand, Point point, const std::string& depth);

  // window.cpp
  void write(const SlidingWindow& sliding);
  void write_choice(const SlidingWindow& sliding);

  std::vector<Parameter> parameters_;
  std::vector<int> written_slots_;
  bool can_fail_ = false;
};

/// An element-wise op, with the C library's functions for that dtype.
std::string operation(Op op, DType operand, DType result, std::span<const std::string> in);
std::string combined(Op reduction, DType dtype, const std::string& a, const std::string& b);
/// a b + c.
std::string multiply_add(DType dtype, const std::string& a, const std::string& b, const std::string& c);

/// The includes, the types and the functions that some kernels need before them.
std::string prelude_for(std::string_view kernels);

}  // namespace weft::detail::c99
