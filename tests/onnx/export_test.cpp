#include "onnx/files.hpp"
#include "support/op_table.hpp"
#include "support/random_simulation.hpp"
#include "support/routine_table.hpp"

namespace weft::test {
namespace {

class OnnxExport : public OnnxFiles {
 protected:
  /// `f`, as it comes back from a file.
  ManyToMany reloaded(const ManyToMany& f, const Tensors& inputs, const onnx::SaveOptions& options = {}) const {
    onnx::save(path("f.onnx"), options, [&](std::tuple<>, const Tensors& in) { return f(in); }, std::tuple<>(), inputs);
    return [model = onnx::load(path("f.onnx"))](const Tensors& in) { return model({}, in); };
  }
  Function reloaded(const Function& f, const Tensor& x, const onnx::SaveOptions& options = {}) const {
    const ManyToMany many = reloaded([&](const Tensors& in) { return Tensors{f(in[0])}; }, Tensors{x}, options);
    return [many](const Tensor& at) { return many({at})[0]; };
  }
};

TEST_F(OnnxExport, EachOpComesBackWithItsValuesAndGradients) {
  for (const OpCase& row : op_table()) {
    if (row.inputs.empty()) continue;
    SCOPED_TRACE(row.name);
    const Tensors inputs = row.make_inputs(DType::f64);
    OpCase back = row;
    try {
      const ManyToMany f = reloaded([&](const Tensors& in) { return Tensors{row.function(in)}; }, inputs);
      const bool gives_pairs = is_complex(row.function(inputs).dtype());
      back.function = [=](Tensors in) {
        for (Tensor& x : in) x = is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : x;
        const Tensor y = f(in)[0];
        return gives_pairs ? make_complex(y(Ellipsis, 0), y(Ellipsis, 1)) : y;
      };
      EXPECT_TRUE(is_close(back.function(inputs), row.function(inputs), 1e-6));
      EXPECT_TRUE(all_close(back.value_and_gradients(inputs), row.value_and_gradients(inputs), 1e-6));
    } catch (const Error& error) {
      const bool has_complex_rule = row.name == "eig" || row.name == "eigvals";
      EXPECT_TRUE(mentions(error.what(), {has_complex_rule ? "does not hold this derivative" : "is a host op"}));
    }
  }
}

TEST_F(OnnxExport, FactorisationsAndFftsBecomeLoops) {
  for (const auto& [name, f, inputs] : routine_table())
    EXPECT_TRUE(all_close(reloaded(f, inputs)(inputs), f(inputs), name == "rfft" ? 1e-5 : 1e-9)) << name;
}

TEST_F(OnnxExport, RandomProgramsComeBack) {
  for (const std::uint64_t seed : program_seeds(100)) {
    const RandomProgram program = seed % 10 == 0 ? make_random_simulation(seed) : make_random_program(seed);
    EXPECT_TRUE(
        all_close(reloaded(program.function, program.inputs)(program.inputs), program.function(program.inputs), 1e-3))
        << seed;
  }
}

TEST_F(OnnxExport, LoopsStayLoopsAndKeepTheirDerivatives) {
  const Function f = [](const Tensor& x) {
    const Tensor last = scan([&](const Tensor& h) { return std::pair{sin(h) + x, h}; }, x, 500).first;
    const auto grows = [](const Tensor& h) { return sum(square(h)) < 100; };
    const Tensor large = while_loop(grows, [&](const Tensor& h) { return 1.5 * h + x; }, last, {.max_steps = 40});
    return sum(cond(x[0] > 0, [](const Tensor& h) { return cos(h); }, [](const Tensor& h) { return h * h; }, large));
  };
  const Function back = reloaded(f, placeholder({2}, DType::f64));
  EXPECT_LT(std::filesystem::file_size(path("f.onnx")), 5000U);
  const Function slope = reloaded(Function(grad(f)), placeholder({2}, DType::f64));
  for (const Tensor& x : {tensor<double>({0.3, 0.8}), tensor<double>({-0.4, 0.2})}) {
    EXPECT_TRUE(is_close(back(x), f(x)));
    EXPECT_TRUE(is_close(jit(hessian(back))(x), hessian(f)(x), 1e-10));
    EXPECT_TRUE(is_close(slope(x), grad(f)(x), 1e-10));
  }
}

TEST_F(OnnxExport, DerivativeRulesComeBack) {
  const auto straight_through = custom_vjp([](const Tensor& x) { return std::pair{round(x), x}; },
                                           [](const Tensor& x, const Tensor& dy) { return x * dy; });
  const Function f = [&](const Tensor& x) { return sum(straight_through(x) + stop_gradient(x) * x); };
  const Tensor x = tensor<float>({0.3, 1.8});
  EXPECT_TRUE(holds(grad(reloaded(f, x))(x), {0.6, 3.6}, 1e-6));
}

TEST_F(OnnxExport, ChecksComeBack) {
  const Function f = [](const Tensor& index) { return take(tensor<float>({4, 5, 6}), index, 0); };
  const Function back = reloaded(f, placeholder({1}, DType::i64));
  EXPECT_TRUE(holds(back(tensor<std::int64_t>({-1})), {6}));
  EXPECT_ERROR(back(tensor<std::int64_t>({3})), "3");
}

TEST_F(OnnxExport, TheBatchCanStayOpen) {
  const Function f = [](const Tensor& x) { return reshape(x - mean(x, 0), {x.size(0) * 2, 3}) + var(x); };
  const Function back = reloaded(f, placeholder({1, 6}), {.any_batch = true});
  EXPECT_EQ(to_string(onnx::load(path("f.onnx")).inputs()[0]), "input_0: float32[batch, 6]");
  for (const std::int64_t batch : {1, 2, 6, 100})
    EXPECT_TRUE(is_close(back(sample({batch, 6})), f(sample({batch, 6}))));

  const Function by_rows = [](const Tensor& x) {
    Tensor total = x[0];
    for (std::int64_t row = 1; row < x.size(0); ++row) total = sin(total) + x[row];
    return total;
  };
  const std::vector<Function> others{by_rows, [](const Tensor& x) { return sum(slice(x, 0, 0, x.size(0) / 2 * 2), 0); },
                                     [](const Tensor& x) { return x / std::max<std::int64_t>(x.size(0), 8); },
                                     [](const Tensor& x) { return mean(slice(x, 0, -5, x.size(0)), 0); },
                                     [](const Tensor& x) { return x.size(0) < 8 ? sin(x) : cos(x); }};
  for (const Function& other : others)
    EXPECT_ERROR(reloaded(other, placeholder({4, 6}), {.any_batch = true}), "cannot be left open");
}

TEST_F(OnnxExport, RoutinesOnEachExampleLeaveTheBatchOpen) {
  const Function f = [](const Tensor& x) {
    return linalg::eigvalsh(x + transpose(x)) + linalg::svdvals(x) + sum(fft::irfft(square(fft::rfft(x))), -1);
  };
  const Tensor x = sample({7, 4, 4}, DType::f64);
  EXPECT_TRUE(is_close(reloaded(f, x(Slice{0, 1}), {.any_batch = true})(x), f(x), 1e-10));
}

TEST_F(OnnxExport, WeightsAndCompositesKeepTheirNames) {
  const nn::Chain model{nn::Dense(40, 30, gelu), nn::LayerNorm({30}), nn::Dense(30, 2, softmax)};
  const Tree params = nn::setup(random::key(0), model).params;
  const auto f = [&](const Tree& p, const Tensor& x) { return model(x, p, {}).first; };
  const onnx::SaveOptions options{.inputs = {"x"}, .outputs = {"odds"}, .any_batch = true, .external_data = true};
  onnx::save(path("net.onnx"), options, f, params, placeholder({1, 40}));
  onnx::save(path("net.onnx"), options, f, params, placeholder({1, 40}));
  EXPECT_EQ(std::filesystem::file_size(path("net.onnx.data")), 40U * 30 * 4);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder_)), 2);

  const onnx::Model back = onnx::load(path("net.onnx"));
  EXPECT_TRUE(trees_close(back.params(), params, 0));
  EXPECT_EQ(to_string(back.outputs()[0]), "odds: float32[batch, 2]");
  for (const char* name : {"Gelu", "LayerNormalization", "Softmax"})
    EXPECT_TRUE(back.operations().contains(name)) << name;
  EXPECT_TRUE(is_close(back(params, {sample({5, 40})})[0], f(params, sample({5, 40}))));
}

TEST_F(OnnxExport, AFailureNamesItsCauseAndLeavesTheOldFile) {
  write("f.onnx", "before");
  const auto copy = host_op(
      "sensor", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [](std::span<const Tensor>, std::span<Output> out) { out[0].span<float>()[0] = 1; });
  const Function same = [](const Tensor& x) { return x; };
  EXPECT_ERROR(reloaded([&](const Tensor& x) { return copy({x})[0]; }, ones({1})), "'sensor' is a host op");
  EXPECT_ERROR(reloaded(same, ones({1}), {.inputs = {"a", "b"}}), "1 input(s), but 2 names");
  EXPECT_ERROR(reloaded(same, ones({1}), {.inputs = {"a"}, .outputs = {"a"}}), "used twice");
  EXPECT_ERROR(onnx::save(path("f.safetensors"), same, placeholder({1})), "use .onnx");
  EXPECT_EQ(file_tests::content_of(path("f.onnx")), "before");
}

}  // namespace
}  // namespace weft::test
