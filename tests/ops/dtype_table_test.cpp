// Every row of the op table, on half types and on complex numbers.

#include <set>

#include "support/checks.hpp"
#include "support/op_table.hpp"
#include "support/reference.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensors inexact_as(DType dtype, const Tensors& tensors) {
  return tree_map([&](const Tensor& x) { return is_inexact(x.dtype()) ? x.to(dtype) : x; }, tensors);
}

std::vector<OpCase> rows_on_floats() {
  std::vector<OpCase> rows = op_table();
  std::erase_if(rows, [](const OpCase& row) {
    return std::ranges::all_of(row.inputs, [](const OpInput& input) { return input.domain.dtype.has_value(); });
  });
  return rows;
}

class DTypeOp : public testing::TestWithParam<OpCase> {
 protected:
  Tensors results(const Tensors& inputs) const { return row_.value_and_gradients(inputs); }

  /// Compiled, from strided memory, and as one of a batch.
  void expect_the_same_under_transforms(DType dtype) const {
    const auto f = [&](const Tensors& in) { return results(in); };
    const Tensors inputs = row_.make_inputs(dtype, 19);
    const Tensors expected = f(inputs);
    const double tolerance = tolerance_of(dtype);
    EXPECT_TRUE(all_close(jit(f)(inputs), expected, tolerance));
    for (const Storage storage : {Storage::column_major, Storage::reversed}) {
      const Tensors strided = tree_map([&](const Tensor& x) { return stored_as(storage, x); }, inputs);
      EXPECT_TRUE(all_close(f(strided), expected, tolerance));
    }
    const auto pair = [](const Tensor& first, const Tensor& second) { return stack({first, second}); };
    const Tensor both = vmap(row_.function)(tree_map(pair, row_.make_inputs(dtype, 19, 1), inputs));
    EXPECT_TRUE(is_close(both[1], expected[0], tolerance));
  }

  const OpCase& row_ = GetParam();
};

using HalfOp = DTypeOp;

TEST_P(HalfOp, GivesFloat32sResultToHalfPrecision) {
  for (const DType dtype : kHalfTypes) {
    const Tensors inputs = row_.make_inputs(dtype);
    const Tensors expected = inexact_as(dtype, results(inexact_as(DType::f32, inputs)));
    EXPECT_TRUE(all_close(results(inputs), expected, tolerance_of(dtype)));
  }
}

TEST_P(HalfOp, GivesTheSameUnderTransforms) {
  for (const DType dtype : kHalfTypes) expect_the_same_under_transforms(dtype);
}

INSTANTIATE_TEST_SUITE_P(, HalfOp, testing::ValuesIn(rows_on_floats()), testing::PrintToStringParamName());

/// The error for complex inputs, if there is one.
std::optional<std::string> refusal(const OpCase& row) {
  try {
    row.function(row.make_inputs(DType::c128));
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<OpCase> complex_rows() {
  std::vector<OpCase> rows = rows_on_floats();
  std::erase_if(rows, refusal);
  return rows;
}

using ComplexOp = DTypeOp;

TEST_P(ComplexOp, HasPyTorchsValueAndGradients) {
  const Tree rows = reference()["complex"];
  if (!rows.contains(row_.name)) return;
  const Tree stored = rows[row_.name];
  for (const DType dtype : kComplexTypes) {
    const auto narrowed = [&](const Tensor& x) { return is_floating(x.dtype()) ? x.to(real_dtype(dtype)) : x; };
    const auto expect = [&](const Tensor& actual, const std::string& name) {
      if (!stored.contains(name)) return;
      const Tensor pairs = is_complex(actual.dtype()) ? stack({real(actual), imag(actual)}, -1) : actual;
      EXPECT_TRUE(is_close(pairs, narrowed(stored.at(name)))) << name;
    };
    Tensors inputs;
    for (std::size_t i = 0; i < row_.inputs.size(); ++i) {
      const Tensor x = narrowed(stored.at("in" + std::to_string(i)));
      inputs.push_back(row_.inputs[i].domain.dtype ? x : make_complex(unstack(x, -1)[0], unstack(x, -1)[1]));
    }
    const Tensors actual = results(inputs);
    expect(actual[0], "out");
    for (std::size_t i = 1; i < actual.size(); ++i) expect(actual[i], "grad" + std::to_string(i - 1));
  }
}

TEST_P(ComplexOp, MatchesFiniteDifferencesInEveryMixOfModes) {
  const Tensors inputs = row_.make_inputs(DType::c128);
  if (!row_.true_derivative || !is_inexact(row_.function(inputs).dtype())) return;
  // The square makes the cotangent depend on the inputs, so even a linear op's rule is differentiated.
  EXPECT_NO_THROW(check_grads([&](const Tensors& in) { return square(row_.function(in)); }, inputs, {.step = 1e-6}));
}

TEST_P(ComplexOp, GivesTheSameUnderTransforms) {
  for (const DType dtype : kComplexTypes) expect_the_same_under_transforms(dtype);
}

INSTANTIATE_TEST_SUITE_P(, ComplexOp, testing::ValuesIn(complex_rows()), testing::PrintToStringParamName());

TEST(ComplexOps, AreRefusedClearlyAndNotWherePyTorchHasThem) {
  // The array API leaves the first five to real numbers. For the others, PyTorch only runs a formula for real ones.
  const std::set<std::string> only_in_pytorch{"logaddexp",
                                              "logsumexp",
                                              "logsumexp_middle",
                                              "to_float64",
                                              "to_int32",
                                              "activation_softsign",
                                              "activation_logcosh",
                                              "msle",
                                              "poisson",
                                              "poisson_rate",
                                              "dice",
                                              "binary_focal",
                                              "binary_focal_probabilities",
                                              "focal_probabilities"};
  const Tree in_pytorch = reference()["complex"];
  for (const OpCase& row : rows_on_floats()) {
    const std::optional<std::string> error = refusal(row);
    if (!error) continue;
    EXPECT_TRUE(mentions(*error, {"complex128"})) << row;
    EXPECT_TRUE(!in_pytorch.contains(row.name) || only_in_pytorch.contains(row.name)) << row << ": " << *error;
  }
}

}  // namespace
}  // namespace weft::test
