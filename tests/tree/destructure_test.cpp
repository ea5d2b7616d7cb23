// The models m1 to m9 and their values are those of Optimisers.jl's tests, in row-major order and with explicit ties.

#include "support/checks.hpp"
#include "tensor/node.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Complex = std::complex<double>;
using Plain = Tensor (*)(const Tensor&);
constexpr Plain kFunction = weft::sin;

Tensor v(std::initializer_list<double> values) { return tensor<double>(values); }
Tensor range(double first, double last) {
  return linspace(first, last, std::llround(std::abs(last - first)) + 1, DType::f64);
}
Tensor flat_of(const auto& model) { return destructure(model).first; }
auto rebuilt(const auto& model, const Tensor& flat) { return destructure(model).second(flat); }

template <class Y>
struct Xyz {
  Tensor x;
  Y y;
  Tensor z;
  WEFT_FIELDS(x, y, z)
};

template <class A, class B, class C>
struct Abc {
  A a;
  B b;
  C c;
  WEFT_FIELDS(a, b, c)
};

struct TwoThirds {
  std::pair<Plain, Tensor> a, b, c;
  WEFT_FIELDS(a, b, c)
  WEFT_TRAINABLE(a)
};

template <class Y>
struct Foo {
  Tensor x;
  Y y;
  WEFT_FIELDS(x, y)
  WEFT_TRAINABLE(y, x)
};

/// Its children are the items of an inner tuple, and not its fields.
struct Wrapper {
  std::tuple<Tensor, Tree> items;
};

struct Affine {
  Tensor weight, bias;
  WEFT_FIELDS(weight, bias)
  Tensor operator()(const Tensor& x) const { return matmul(weight, x) + bias; }
};

}  // namespace
}  // namespace weft::test

template <>
struct weft::Fields<weft::test::Wrapper> {
  static void visit(auto& wrapper, auto& field) {
    field(0, std::get<0>(wrapper.items));
    field(1, std::get<1>(wrapper.items));
  }
};

namespace weft::test {
namespace {

class Destructure : public testing::Test {
 public:
  const Tensor a = tied(v({1, 2, 3}));
  const Tensor m = tied(tensor<float>({4, 5, 6, 7}, {2, 2}));

  const Tensor m1 = a;
  const std::tuple<Tensor, Tensor> m2{v({1, 2, 3}), v({4, 5, 6})};
  const Xyz<Plain> m3{a, kFunction, v({4, 5, 6})};
  const Xyz<Tensor> m4{a, a, v({4, 5, 6})};
  const Abc<std::pair<Xyz<Plain>, bool>, std::pair<Tensor, bool>, std::pair<Xyz<Tensor>, bool>> m5{
      {m3, true}, {a, false}, {m4, true}};
  const Abc<Tensor, Tensor, Tensor> m6{a, tensor<Complex>({{4, 1}}), a};
  const TwoThirds m7{{kFunction, v({1, 2, 3})}, {kFunction, v({4, 5, 6})}, {kFunction, v({7, 8, 9})}};
  const std::tuple<Foo<Tensor>, Abc<bool, Foo<bool>, std::tuple<>>, Tensors> m8{
      {a, a}, {true, {v({4}), false}, {}}, {v({5})}};
  const Abc<Tensor, Tensor, Tensors> m9{a, m, {m, a}};
};

/// The gradient in the model of `loss(flat)`.
template <class T>
T through_flatten(const T& model, const Function& loss) {
  return grad([&](const T& x) { return loss(flat_of(x)); })(model);
}

/// The gradient in the flat vector of `loss(model)`. It must be the same compiled, and in forward mode.
template <class T, class Loss>
Tensor through_rebuild(const T& model, Loss loss) {
  const auto [flat, rebuild] = destructure(model);
  const Function of_flat = [&, &rebuild = rebuild](const Tensor& x) { return loss(rebuild(x)); };
  Tensor slopes = grad(of_flat)(flat);
  EXPECT_TRUE(is_equal(jit(grad(of_flat))(flat), slopes));
  EXPECT_TRUE(is_equal(jacobian(of_flat, {.mode = Mode::forward})(flat).to(flat.dtype()), slopes));
  return slopes;
}

TEST_F(Destructure, JoinsTheParametersInTheOrderOfTheFields) {
  EXPECT_TRUE(is_equal(flat_of(m1), range(1, 3)));
  EXPECT_TRUE(is_equal(flat_of(m2), range(1, 6)));
  EXPECT_TRUE(is_equal(flat_of(m3), range(1, 6)));
  EXPECT_TRUE(is_equal(flat_of(m4), range(1, 6)));
  EXPECT_TRUE(is_equal(flat_of(m5), v({1, 2, 3, 4, 5, 6, 4, 5, 6})));
  EXPECT_TRUE(is_equal(flat_of(m6), tensor<Complex>({1, 2, 3, {4, 1}})));
  EXPECT_TRUE(is_equal(flat_of(m7), range(1, 3)));
  EXPECT_TRUE(is_equal(flat_of(m8), range(1, 5)));
  EXPECT_TRUE(is_equal(flat_of(m9), range(1, 7)));
}

TEST_F(Destructure, RebuildsWithTiesAndPlainValues) {
  EXPECT_TRUE(holds(rebuilt(m1, range(7, 9)), {7, 8, 9}));
  EXPECT_TRUE(holds(std::get<1>(rebuilt(m2, range(4, 9))), {7, 8, 9}));
  const auto r3 = rebuilt(m3, range(4, 9));
  EXPECT_TRUE(holds(concat({r3.x, r3.z}), {4, 5, 6, 7, 8, 9}) && r3.y == kFunction);
  const auto r4 = rebuilt(m4, range(4, 9));
  EXPECT_TRUE(holds(concat({r4.y, r4.z}), {4, 5, 6, 7, 8, 9}) && are_tied(r4.x, r4.y));
  const auto r5 = rebuilt(m5, range(9, 1));
  EXPECT_TRUE(are_tied(r5.a.first.x, r5.b.first) && !r5.b.second);
  EXPECT_TRUE(holds(r5.c.first.z, {3, 2, 1}));
  const auto r7 = rebuilt(m7, v({10, 20, 30}));
  EXPECT_TRUE(holds(concat({r7.a.second, r7.b.second, r7.c.second}), {10, 20, 30, 4, 5, 6, 7, 8, 9}));
  const auto [foo, middle, last] = rebuilt(m8, range(1, 5));
  EXPECT_TRUE(are_tied(foo.x, foo.y) && !middle.b.y && holds(last[0], {5}));
  EXPECT_TRUE(holds(m4.x, {1, 2, 3}));
}

TEST_F(Destructure, GivesEachLeafItsDtypeBack) {
  const auto r6 = rebuilt(m6, tensor<Complex>({{4, 1}, {5, 2}, {6, 3}, {7, 4}}));
  EXPECT_TRUE(is_equal(r6.a, range(4, 6)) && are_tied(r6.a, r6.c));
  EXPECT_TRUE(is_equal(r6.b, tensor<Complex>({{7, 4}})));
  const auto r9 = rebuilt(m9, range(1, 7) * 10);
  EXPECT_TRUE(is_equal(r9.b, tensor<float>({40, 50, 60, 70}, {2, 2})) && are_tied(r9.b, r9.c[0]));
  EXPECT_TRUE(is_equal(rebuilt(m9, arange(1, 8)).b, m));
}

TEST_F(Destructure, AWrongLengthNamesBothLengths) {
  EXPECT_ERROR(rebuilt(m7, v({10, 20})), "length 3", "length 2");
  EXPECT_ERROR(rebuilt(m7, range(1, 4)), "length 3", "length 4");
  EXPECT_ERROR(rebuilt(m7, ones({1, 3})), "length 3", "[1, 3]");
}

// Where upstream has no gradient, a tied place here has the total, and any other has zeros.
TEST_F(Destructure, FlatteningHasGradients) {
  const auto element = [](int index) { return [index](const Tensor& flat) { return flat[index]; }; };
  EXPECT_TRUE(holds(through_flatten(m1, element(0)), {1, 0, 0}));
  EXPECT_TRUE(holds(flat_of(through_flatten(m2, element(1))), {0, 1, 0, 0, 0, 0}));
  const auto twice = through_flatten(std::pair{a, a}, element(2));
  EXPECT_TRUE(holds(twice.first, {0, 0, 1}) && are_tied(twice.first, twice.second));
  EXPECT_TRUE(holds(flat_of(through_flatten(m3, element(0))), {1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(flat_of(through_flatten(m4, element(1))), {0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(through_flatten(m5, element(2)).a.first.x, {0, 0, 1}));
  const auto g6 = through_flatten(m6, [](const Tensor& flat) { return imag(flat[3]); });
  EXPECT_TRUE(is_equal(g6.a, zeros({3}, DType::f64)) && is_equal(g6.b, tensor<Complex>({{0, 1}})));
  const auto [foo, middle, last] = through_flatten(m8, [](const Tensor& flat) { return sum(square(flat)); });
  EXPECT_TRUE(holds(concat({foo.x, middle.b.x, last[0]}), {2, 4, 6, 8, 10}));
  const auto g9 = through_flatten(m9, [](const Tensor& flat) { return sum(sqrt(flat)); });
  EXPECT_TRUE(is_close(g9.b, 0.5 / sqrt(m)) && are_tied(g9.b, g9.c[0]) && are_tied(g9.a, g9.c[1]));
}

TEST_F(Destructure, FlatteningHasSecondDerivatives) {
  const Function squares = [](const Tensor& flat) { return sum(square(flat)); };
  const Function cubed = [](const Tensor& flat) { return pow(sum(flat), 3); };
  const auto inner = [](const Tensor& x, const Function& loss) {
    return through_flatten(std::pair{x, v({4, 5, 6})}, loss).first;
  };
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return squares(inner(x, squares)); })(range(1, 3)), {8, 16, 24}));
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return sum(inner(x, cubed)); })(range(1, 3)), {378, 378, 378}));
  const auto with_function = [&](const Tensor& x) {
    return squares(through_flatten(Xyz<Plain>{x, kFunction, v({4, 5, 6})}, squares).x);
  };
  EXPECT_TRUE(holds(grad(with_function)(range(1, 3)), {8, 16, 24}));
}

TEST_F(Destructure, RebuildingHasGradients) {
  EXPECT_TRUE(holds(through_rebuild(m1, [](const auto& r) { return r[0]; }), {1, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m2, [](const auto& r) { return std::get<0>(r)[1]; }), {0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m3, [](const auto& r) { return r.x[2]; }), {0, 0, 1, 0, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m3, [](const auto& r) { return r.z[0]; }), {0, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m4, [](const auto& r) { return r.x[0]; }), {1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m4, [](const auto& r) { return r.y[1]; }), {0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(
      holds(through_rebuild(m4, [](const auto& r) { return r.x[0] + 2 * r.y[1] + 3 * r.z[2]; }), {1, 2, 0, 0, 0, 3}));
  EXPECT_TRUE(holds(through_rebuild(m7, [](const auto& r) { return r.a.second[2]; }), {0, 0, 1}));
  EXPECT_TRUE(holds(through_rebuild(m7, [](const auto& r) { return r.b.second[1]; }), {0, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m7, [](const auto& r) { return r.c.second[0]; }), {0, 0, 0}));
  EXPECT_TRUE(
      holds(through_rebuild(m8, [](const auto& r) { return squared_norm(std::get<0>(r).y); }), {2, 4, 6, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(m8, [](const auto& r) { return square(std::get<2>(r)[0][0]); }), {0, 0, 0, 0, 10}));
  EXPECT_TRUE(holds(through_rebuild(m9, [](const auto& r) { return squared_norm(r.c[0]); }), {0, 0, 0, 8, 10, 12, 14}));
  const Tensor integers = variable(arange(1, 8));
  EXPECT_TRUE(holds(gradients(squared_norm(rebuilt(m9, integers).c[0]))[integers], {0, 0, 0, 8, 10, 12, 14}));
}

TEST_F(Destructure, RebuildingHasTheSecondDerivativesThatUpstreamLacks) {
  const Function first = [&](const Tensor& flat) { return squared_norm(std::get<0>(rebuilt(m2, flat))); };
  const Function second = [&](const Tensor& flat) { return squared_norm(rebuilt(m3, flat).z); };
  const auto outer = [](const Function& inner) {
    return grad([&](const Tensor& flat) { return squared_norm(grad(inner)(flat)); })(range(1, 6));
  };
  EXPECT_TRUE(holds(outer(first), {8, 16, 24, 0, 0, 0}));
  EXPECT_TRUE(holds(outer(second), {0, 0, 0, 32, 40, 48}));
}

TEST_F(Destructure, AgreesWithFiniteDifferencesAtThirdOrder) {
  const auto round_trip = [&](const Tensor& flat) {
    const auto r = rebuilt(m4, flat);
    return sum(sin(flat_of(Xyz<Tensor>{r.x * r.z, exp(r.y), r.z})));
  };
  check_grads(round_trip, range(1, 6) / 7, {.order = 3});
}

TEST_F(Destructure, UpstreamsRegressionsHold) {
  const Tree xy{{"x", v({1, 2})}, {"y", v({3, 4, 5})}};
  const auto weighted = [](double x, double y, double z) {
    return [=](const Tree& r) {
      return x * sum(r.at("x")) + y * sum(r.at("y")) + (z != 0 ? z * sum(r.at("z")) : scalar(0.0));
    };
  };
  EXPECT_TRUE(holds(through_rebuild(xy, weighted(5, 7, 0)), {5, 5, 7, 7, 7}));
  EXPECT_TRUE(holds(through_rebuild(xy, [](const Tree& r) { return sum(r.at("x")); }), {1, 1, 0, 0, 0}));

  const Tensor s = tied(v({7, 7}));
  const Tree shared{{"x", s}, {"y", v({3, 4})}, {"z", s}};
  EXPECT_TRUE(holds(flat_of(shared), {7, 7, 3, 4}));
  EXPECT_TRUE(trees_close(rebuilt(shared, v({1, 10, 100, 1000})),
                          {{"x", v({1, 10})}, {"y", v({100, 1000})}, {"z", v({1, 10})}}, 0));
  EXPECT_TRUE(holds(through_rebuild(shared, weighted(3, 0, 13)), {16, 16, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(shared, weighted(4, 0, 4)), {8, 8, 0, 0}));
  EXPECT_TRUE(holds(through_rebuild(shared, weighted(4, 4, 13)), {17, 17, 4, 4}));
}

// A gradient has the dtype of its argument, so the vector that is to hold complex or float64 values is given as one.
TEST_F(Destructure, PullsBackCotangentsThatAreMadeByHand) {
  const auto pull = [](DType dtype, const Tensor& x, const Tensor& y) {
    const auto [flat, rebuild] = destructure(std::pair{zeros({2}, dtype), zeros({3})});
    return vjp(rebuild, flat).second({x, y});
  };
  EXPECT_TRUE(
      is_equal(pull(DType::c128, tensor<Complex>({1, {0, 1}}), zeros({3})), tensor<Complex>({1, {0, 1}, 0, 0, 0})));
  EXPECT_TRUE(is_equal(pull(DType::f32, zeros({2}), tensor<int>({10, 20, 30})), tensor<float>({0, 0, 10, 20, 30})));
  EXPECT_TRUE(is_equal(pull(DType::f32, zeros({2}), zeros({3})), zeros({5})));
  EXPECT_TRUE(is_equal(pull(DType::f64, v({1.2, 3.4}), tensor<float>({5, 6, 7})), v({1.2, 3.4, 5, 6, 7})));
}

TEST_F(Destructure, AModelWithoutParametersGivesAnEmptyVector) {
  const std::tuple model{std::string("name"), 3, arange(2)};
  const auto [flat, rebuild] = destructure(model);
  EXPECT_TRUE(flat.shape() == Shape{0} && is_floating(flat.dtype()));
  EXPECT_EQ(std::get<0>(rebuild(flat)), "name");
  EXPECT_ERROR(rebuilt(model, ones({1})), "length 0", "length 1");
  EXPECT_EQ(concat({flat, ones({2}, DType::f16)}).dtype(), DType::f16);
  EXPECT_TRUE(
      is_equal(std::get<2>(through_flatten(model, [](const Tensor& x) { return sum(x); })), zeros({2}, DType::i64)));
}

TEST_F(Destructure, TakesATypeWhoseChildrenAreNotItsFields) {
  const Wrapper wrapper{{v({1, 2}), Tree{{"x", 3}, {"y", v({4, 5})}}}};
  EXPECT_TRUE(holds(flat_of(wrapper), {1, 2, 4, 5}));
  EXPECT_TRUE(holds(std::get<0>(rebuilt(wrapper, flat_of(wrapper) * 10).items), {10, 20}));
  EXPECT_TRUE(
      holds(through_rebuild(wrapper, [](const Wrapper& r) { return std::get<1>(r.items).at("y")[0]; }), {0, 0, 1, 0}));
  const auto [first, second] = through_flatten(wrapper, [](const Tensor& flat) { return flat[0] + flat[3]; }).items;
  EXPECT_TRUE(holds(first, {1, 0}) && holds(second.at("y"), {0, 1}));
}

TEST_F(Destructure, ATieIntoAFieldThatIsNotTrainableSurvives) {
  const TwoThirds model{{kFunction, a}, {}, {kFunction, a}};
  const TwoThirds next = rebuilt(model, range(4, 6));
  EXPECT_TRUE(holds(next.c.second, {4, 5, 6}) && are_tied(next.a.second, next.c.second));
}

TEST_F(Destructure, RebuildsACallableModelAndCallsIt) {
  const auto [flat, rebuild] = destructure(Affine{ones({2, 2}), zeros({2})});
  EXPECT_TRUE(holds(rebuild(tensor<float>({1, 10}), arange(6).to(DType::f32)), {14, 37}));
}

TEST_F(Destructure, WorksUnderJitAndVmap) {
  const auto [flat, rebuild] = destructure(m9);
  const auto batch = vmap(rebuild)(stack({flat, flat * 2}));
  EXPECT_TRUE(batch.b.shape() == (Shape{2, 2, 2}) && are_tied(batch.b, batch.c[0]));
  EXPECT_TRUE(is_equal(vmap([](const auto& model) { return flat_of(model); })(batch), stack({flat, flat * 2})));

  const auto taken_apart = jit([](const TwoThirds& model) { return destructure(model); });
  const auto put_together =
      jit([](const Restructure<TwoThirds>& make, const Tensor& x) { return make(x).c.second + x; });
  for (const double shift : {0.0, 1.0}) {
    const auto [x, make] = taken_apart(replace_at(m7, "c.1", range(7, 9) + shift));
    EXPECT_TRUE(is_equal(put_together(make, x), v({8, 10, 12}) + shift));
  }
  EXPECT_EQ(put_together.stats().traces, 1);
}

TEST_F(Destructure, SaysWhereEachPathLies) {
  const auto rebuild = destructure(m9).second;
  EXPECT_EQ(rebuild.size(), 7);
  EXPECT_EQ(rebuild.segments().size(), 2);
  EXPECT_EQ(rebuild.segment("c.0"), (Segment{"b", 3, 4, {2, 2}, DType::f32}));
  EXPECT_ERROR(rebuild.segment("d"), "\"d\"");
  EXPECT_EQ(to_string(rebuild), "Restructure(Abc, 7)\n  [0, 3) float64[3] a = c.1\n  [3, 7) float32[2, 2] b = c.0");
}

TEST_F(Destructure, RebuildingTakesViews) {
  const Tensor flat = sample({6}, DType::f64);
  const auto r = rebuilt(m4, flat);
  for (const Tensor& leaf : {r.x, r.z})
    EXPECT_EQ(detail::node_of(leaf).value.buffer, detail::node_of(flat).value.buffer);
}

}  // namespace
}  // namespace weft::test
