#include "support/checks.hpp"

#include <cmath>

#include <cstdlib>
#include "weft/ops/complex.hpp"

namespace weft::test {

/// Every test program has this file, so each pass of each compilation in the tests is verified.
[[maybe_unused]] const int kVerifiesEveryPass = setenv("WEFT_VERIFY", "1", 0);
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

bool agree(std::int64_t actual, std::int64_t expected, double /*tolerance*/) { return actual == expected; }

bool agree(double actual, double expected, double tolerance) {
  if (actual == expected) return true;
  if (!std::isfinite(expected)) return std::isnan(expected) && std::isnan(actual);
  return std::abs(actual - expected) <= tolerance * (1 + std::abs(expected));
}

template <class T>
AssertionResult compare(const Tensor& tensor, const std::vector<T>& expected, double tolerance) {
  const std::vector<T> actual = tensor.to_vector<T>();
  if (actual.size() != expected.size()) {
    return AssertionFailure() << tensor.spec() << " should have " << expected.size() << " elements";
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!agree(actual[i], expected[i], tolerance)) {
      return AssertionFailure() << "element " << i << " of " << tensor.spec() << " is " << actual[i] << ", not "
                                << expected[i];
    }
  }
  return AssertionSuccess();
}

}  // namespace

double tolerance_of(DType dtype) {
  if (is_half(dtype)) return 4 * finfo(dtype).eps;
  return real_dtype(dtype) == DType::f32 ? 2e-5 : 1e-12;
}

AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return AssertionFailure() << "the tensor is " << actual.spec() << ", not " << expected.spec();
  }
  if (is_complex(actual.dtype())) {
    AssertionResult result = is_close(real(actual), real(expected), tolerance);
    return result ? is_close(imag(actual), imag(expected), tolerance) << " (imaginary part)" : result;
  }
  return is_floating(actual.dtype()) ? compare(actual, expected.to_vector<double>(), tolerance)
                                     : compare(actual, expected.to_vector<std::int64_t>(), 0);
}

AssertionResult is_close(const Tensor& actual, const Tensor& expected) {
  return is_close(actual, expected, tolerance_of(expected.dtype()));
}

AssertionResult is_equal(const Tensor& actual, const Tensor& expected) { return is_close(actual, expected, 0); }

AssertionResult all_close(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return AssertionFailure() << "there are " << actual.size() << " tensors, not " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (auto result = is_close(actual[i], expected[i], tolerance); !result) return result << " (tensor " << i << ")";
  }
  return AssertionSuccess();
}

AssertionResult trees_close(const Tree& actual, const Tree& expected, double tolerance) {
  if (actual.leaves().size() != expected.leaves().size()) {
    return AssertionFailure() << "the tree is\n" << actual << "\nnot\n" << expected;
  }
  for (const auto& [path, leaf] : expected.leaves()) {
    if (auto result = is_close(actual.at(path), leaf, tolerance); !result) return result << " (at " << path << ")";
  }
  return AssertionSuccess();
}

AssertionResult holds(const Tensor& actual, const std::vector<double>& values, double tolerance) {
  return compare(actual, values, tolerance);
}

AssertionResult mentions(const std::string& text, const std::vector<std::string>& facts) {
  for (const std::string& fact : facts) {
    if (text.find(fact) == std::string::npos) return AssertionFailure() << '"' << fact << "\" is not in: " << text;
  }
  return AssertionSuccess();
}

AssertionResult fails_with(const std::function<void()>& action, const std::vector<std::string>& facts) {
  try {
    action();
  } catch (const Error& error) {
    return mentions(error.what(), facts);
  }
  return AssertionFailure() << "nothing was thrown";
}

}  // namespace weft::test
