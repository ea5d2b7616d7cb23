// Every layer against PyTorch, and under every transform.

#include "support/layer_table.hpp"

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class EachLayer : public testing::TestWithParam<LayerCase> {
 protected:
  auto results() const {
    return [this](const LayerPoint& at, const Tree& state) { return row_.results(at, state); };
  }

  const LayerCase& row_ = GetParam();
};

double tolerance(DType dtype) { return 5 * tolerance_of(dtype); }

/// The same tree, with its floats moved a little.
template <class T>
T varied(const T& tree, std::uint64_t seed) {
  return tree_map(
      [&](const Tensor& x) { return is_floating(x.dtype()) ? x + sample(x.shape(), x.dtype(), seed) / 20 : x; }, tree);
}

template <class T>
T stacked(const T& a, const T& b) {
  return tree_map([](const Tensor& first, const Tensor& second) { return stack({first, second}); }, a, b);
}

TEST_P(EachLayer, HasPyTorchsParameters) {
  for (const DType dtype : kFloatTypes) {
    const Tree params = nn::setup(random::key(1), row_.layer, {dtype}).params;
    EXPECT_TRUE(trees_close(zeros_like(params), zeros_like(row_.expected("params", dtype)), 0));
  }
}

TEST_P(EachLayer, HasPyTorchsOutputsStateAndGradients) {
  for (const DType dtype : kFloatTypes) {
    const LayerPoint at = row_.point(dtype);
    const Tree state = row_.is_random ? nn::testmode(row_.state(dtype)) : row_.state(dtype);
    const Tree found = row_.results(at, state);
    EXPECT_TRUE(trees_close(found["out"], row_.expected("out", dtype), tolerance(dtype)));
    for (const char* part : {"next", "grad"}) {
      for (const auto& [path, expected] : row_.expected(part, dtype).leaves()) {
        EXPECT_TRUE(is_close(found[part].at(path), expected, tolerance(dtype))) << part << '.' << path;
      }
    }
    EXPECT_TRUE(trees_close(row_.layer.apply(at.in, at.params, nn::testmode(state)).first, row_.expected("test", dtype),
                            tolerance(dtype)));
  }
}

TEST_P(EachLayer, CompilesToWhatItGivesEagerly) {
  for (const DType dtype : kFloatTypes) {
    const LayerPoint at = row_.point(dtype);
    EXPECT_TRUE(
        trees_close(jit(results())(at, row_.state(dtype)), row_.results(at, row_.state(dtype)), tolerance(dtype)));
  }
}

TEST_P(EachLayer, MapsLikeALoopOverInputsAndParameters) {
  for (const DType dtype : kFloatTypes) {
    const Tree state = row_.state(dtype);
    const auto f = [&](const Tree& in, const Tree& params) { return row_.results({in, params}, state); };
    const LayerPoint a = row_.point(dtype);
    const LayerPoint b = varied(a, 1);
    const LayerPoint both = stacked(a, b);
    const auto after_a = [first = f(a.in, a.params)](const Tree& second) { return stacked(first, second); };
    EXPECT_TRUE(trees_close(jit(vmap(f))(both.in, both.params), after_a(f(b.in, b.params)), tolerance(dtype)));
    EXPECT_TRUE(trees_close(vmap(f, {.in = {0, std::nullopt}})(both.in, a.params), after_a(f(b.in, a.params)),
                            tolerance(dtype)));
    if (a.params.empty()) continue;
    EXPECT_TRUE(trees_close(vmap(f, {.in = {std::nullopt, 0}})(a.in, both.params), after_a(f(a.in, b.params)),
                            tolerance(dtype)));
  }
}

TEST_P(EachLayer, HasSecondDerivativesInItsInputsAndParameters) {
  const auto loss_in = [&](DType dtype) {
    return [&, state = row_.state(dtype)](const LayerPoint& at) { return square(row_.loss(at, state)); };
  };
  const LayerPoint at = row_.point(DType::f64);
  // The row that pads an embedding has a slope, and by design no gradient.
  if (row_.name != "embedding_padded") check_grads(loss_in(DType::f64), at, {.order = 2, .step = 1e-6});

  const LayerPoint direction = varied(zeros_like(at), 2);
  const auto compiled = jit([&](const LayerPoint& x, const LayerPoint& v) { return hvp(loss_in(DType::f32), x, v); });
  EXPECT_TRUE(trees_close(to_tree(compiled(cast(at, DType::f32), cast(direction, DType::f32))),
                          to_tree(cast(hvp(loss_in(DType::f64), at, direction), DType::f32)), 1e-3));
}

TEST_P(EachLayer, KnowsItsOutputsShapeWithoutComputing) {
  const auto as_zeros = [](const Tensor& x) { return zeros(x.shape(), x.dtype()); };
  EXPECT_TRUE(trees_close(tree_map(as_zeros, nn::output_structure(row_.layer, row_.expected("in", DType::f32))),
                          zeros_like(row_.expected("out", DType::f32)), 0));
}

TEST_P(EachLayer, GivesTheSameInDebugMode) {
  const LayerCase checked{row_.name, nn::debug_mode(row_.layer)};
  const LayerPoint at = row_.point(DType::f64);
  EXPECT_TRUE(
      trees_close(checked.results(at, row_.state(DType::f64)), row_.results(at, row_.state(DType::f64)), 1e-11));
}

TEST_P(EachLayer, KeepsAHalfType) {
  for (const DType dtype : kHalfTypes) {
    const LayerPoint at = row_.point(dtype);
    const Tree state = row_.state(dtype);
    const Tree wide =
        row_.layer.apply(cast(at.in, DType::f32), cast(at.params, DType::f32), cast(state, DType::f32)).first;
    EXPECT_TRUE(
        trees_close(row_.layer.apply(at.in, at.params, state).first, cast(wide, dtype), 4 * tolerance_of(dtype)));
  }
}

INSTANTIATE_TEST_SUITE_P(, EachLayer, testing::ValuesIn(layer_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
