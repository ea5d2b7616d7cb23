#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "support/samples.hpp"
#include "weft/tree/tree.hpp"

namespace weft::test {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// What a short computation in `dtype` may lose to rounding.
double tolerance_of(DType dtype);

/// Whether shapes and dtypes are equal, and each float is within `tolerance * (1 + |expected|)`. Integers, infinities
/// and NaNs must match exactly. Devices may differ.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance);
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected);
testing::AssertionResult is_equal(const Tensor& actual, const Tensor& expected);
testing::AssertionResult all_close(const Tensors& actual, const Tensors& expected, double tolerance);
/// The same paths, in any order, with close tensors.
testing::AssertionResult trees_close(const Tree& actual, const Tree& expected, double tolerance);

/// Whether the elements in row-major order are `values`, whatever the shape and dtype.
testing::AssertionResult holds(const Tensor& actual, const std::vector<double>& values, double tolerance = 0);

/// Whether `text` contains each of `facts`.
testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& facts);
/// Whether `action` throws a weft::Error whose message contains each of `facts`.
testing::AssertionResult fails_with(const std::function<void()>& action, const std::vector<std::string>& facts);

}  // namespace weft::test

#define EXPECT_ERROR(expression, ...) \
  EXPECT_TRUE(::weft::test::fails_with([&] { static_cast<void>(expression); }, {__VA_ARGS__})) << #expression
