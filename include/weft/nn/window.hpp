#pragma once
// The options that convolution and pooling share.

#include <string_view>

#include "weft/ops/pad.hpp"

namespace weft::nn {

/// One number for every axis that a window slides over, or a list with one for each.
class PerAxis {
 public:
  /// Neither: the option's default.
  PerAxis() = default;
  template <std::integral T>
  PerAxis(T all) : values_{all}, is_for_all_(true) {}
  PerAxis(std::initializer_list<detail::AnyInteger> each) : values_(each) {}
  PerAxis(const Shape& each) : values_(each) {}

  bool empty() const { return values_.empty(); }
  bool is_for_all() const { return is_for_all_; }
  const Shape& values() const { return values_; }
  /// A number for each of `rank` axes. Throws, with `name` in the message, for a list of another length.
  Shape over(int rank, std::string_view name) const;

 private:
  Shape values_;
  bool is_for_all_ = false;
};

/// One width for every side; a list with a width per axis, or with {before, after} per axis; "valid", which is none; or
/// "same", which gives ceil(length / stride) positions and puts an odd cell last.
class Padding {
 public:
  template <std::integral T>
  Padding(T all) : before_(all), after_(all) {}
  Padding(std::initializer_list<detail::AnyInteger> each) : before_(each), after_(each) {}
  Padding(std::initializer_list<PadWidth> sides) : Padding(std::vector<PadWidth>(sides)) {}
  Padding(const std::vector<PadWidth>& sides);
  Padding(const char* name);

  bool is_same() const { return is_same_; }
  const PerAxis& before() const { return before_; }
  const PerAxis& after() const { return after_; }

 private:
  PerAxis before_ = 0;
  PerAxis after_ = 0;
  bool is_same_ = false;
};

}  // namespace weft::nn
