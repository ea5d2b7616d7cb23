#include "export/c_program.hpp"
#include "support/layer_table.hpp"
#include "support/numerics_table.hpp"
#include "support/op_table.hpp"
#include "support/random_simulation.hpp"
#include "support/routine_table.hpp"

namespace weft::test {
namespace {

class ExportedC : public CProgram {};

/// No buffer can have a half type.
ManyToMany through_float32(const ManyToMany& f, const Tensors& like) {
  return [=](Tensors in) {
    for (std::size_t index = 0; index < in.size(); ++index) in[index] = in[index].to(like[index].dtype());
    return tree_map([](const Tensor& y) { return is_half(y.dtype()) ? y.to(DType::f32) : y; }, f(in));
  };
}

Tensors without_halves(const Tensors& all) { return through_float32(std::identity(), all)(all); }

TEST_F(ExportedC, AgreesOnTheOpsAndTheirGradients) {
  std::size_t index = 0;
  for (const OpCase& row : op_table()) {
    const Tensors inputs = row.make_inputs(index % 2 == 0 ? DType::f32 : DType::f64);
    if (!is_sampled(index++, 19) || row.name == "custom_vjp") continue;  // that has a host op
    const auto f = [&](const Tensors& in) { return row.value_and_gradients(in); };
    add(row.name, through_float32(f, inputs), without_halves(inputs));
  }
  expect_all_to_agree(2e-4);
}

TEST_F(ExportedC, AgreesOnTheLayersWithConstantWeights) {
  std::size_t index = 0;
  for (const LayerCase& row : layer_table()) {
    if (!is_sampled(index++, 17) || row.is_random) continue;
    const LayerPoint at = row.point(DType::f32);
    const std::pair turned{at.params, at.in};
    const auto f = [&row, turned, state = row.state(DType::f32)](const Tensors& all) {
      const auto [params, in] = detail::unflatten(turned, all);
      return detail::flatten(row.results({in, params}, state));
    };
    add(row.name, f, detail::flatten(turned), std::ssize(detail::flatten(at.params)));
  }
  expect_all_to_agree(2e-4);
}

TEST_F(ExportedC, AgreesOnRandomPrograms) {
  std::vector<double> tolerances;
  for (const std::uint64_t seed : program_seeds(std::getenv("WEFT_TEST_CC") != nullptr ? 400 : 20)) {
    const auto [f, inputs, tolerance] = seed % 10 == 0 ? make_random_simulation(seed) : make_random_program(seed);
    add(std::to_string(seed), through_float32(f, inputs), without_halves(inputs),
        seed % 3 == 1 && !inputs.empty() ? 1 : 0);
    tolerances.push_back(tolerance);
  }
  expect_all_to_agree([&](std::size_t index) { return tolerances[index]; });
}

TEST_F(ExportedC, AgreesOnFactorisationsFftsAndSorting) {
  for (std::size_t index = 0; const auto& [name, f, inputs] : routine_table()) {
    if (is_sampled(index++, 7)) add(name, f, inputs);
  }
  expect_all_to_agree(1e-5);
}

TEST_F(ExportedC, AgreesWhereSimpleFormulasGoWrong) {
  std::vector<double> tolerances;
  for (std::size_t index = 0; const NumericsCase& row : numerics_table()) {
    if (!is_sampled(index++, 11)) continue;
    const auto f = [&row](const Tensors& in) { return Tensors{row.function(in[0])}; };
    add(row.name, through_float32(f, {row.input}), without_halves({row.input}));
    tolerances.push_back(2 * row.tolerance);
  }
  expect_all_to_agree([&](std::size_t index) { return tolerances[index]; });
}

TEST_F(ExportedC, AgreesOnProductsWithPartialTiles) {
  for (const auto [m, k, n] : {std::array{1, 40, 131}, {13, 7, 67}, {70, 37, 1}, {2, 50, 3}}) {
    const auto f = [](const Tensors& in) {
      const Tensor y = tanh(matmul(in[2], transpose(in[0])) + 1) + matmul(in[2], in[1]);
      const auto masked = [&](const Tensor& w) {
        return sum(where(in[2](Slice{}, Slice{0, 1}) > 0, matmul(log(in[2]), w), 0));
      };
      return Tensors{y, grad(masked)(in[1])};
    };
    const Tensors arguments{sample({n, k}, DType::f32, 1), sample({k, n}, DType::f32, 2), sample({m, k})};
    add("variable", f, arguments);
    add("constant", f, arguments, 2);
  }
  add("long sum", [](const Tensors& in) { return Tensors{mean(broadcast_to(in[0], {1 << 22, 3}) * 0.1 + arange(3))}; },
      {ones({})});
  expect_all_to_agree(1e-4);
}

TEST_F(ExportedC, AgreesOnViewsOfSmallConstants) {
  const Tensor c = reshape(tensor<float>({1, 2, 3, 4, 5, 6}), {2, 3});
  const auto f = [&](const Tensors& in) {
    const Tensor traced = c + zeros_like(in[0]) * 0;
    const auto rows = [&](const Tensor& all) { return in[0] * all[0] + flip(all[1], 0) + sum(transpose(all)[2]); };
    return Tensors{
        rows(c), rows(traced), jit(rows)(c),
        scan([](const Tensor& h, const Tensor& row) { return std::pair{h * row, h}; }, in[0], flip(c, 0)).second};
  };
  add("views", f, {sample({3})});
  expect_all_to_agree(1e-6);
}

TEST_F(ExportedC, AgreesOnSolvers) {
  const auto cubic = [](const Tensors& in) {
    return Tensors{solver::root([&](const Tensor& x) { return x * x * x + x - in[0]; }, in[0])};
  };
  add("root", cubic, {sample({2}, DType::f64)});
  const auto decay = [](const Tensors& in) {
    return Tensors{
        ode::solve([&](const Tensor&, const Tensor& y) { return -y * y; }, abs(in[0]), tensor<double>({0, 1, 2}))};
  };
  add("ode", decay, {sample({2}, DType::f64)});
  expect_all_to_agree(1e-8);
}

TEST_F(ExportedC, AFailedCheckChangesNoOutput) {
  const auto f = [](const Tensors& in) { return Tensors{in[0] * 2, take(in[0], in[1], 0)}; };
  add("good", f, {sample({4}), tensor<int>({-4, 3})});
  add("bad", f, {sample({4}), tensor<int>({1, 4})});
  const auto endless = [](const Tensors& in) {
    return Tensors{while_loop([](const Tensor& x) { return x > 0; }, [](const Tensor& x) { return x + 1; }, in[0],
                              {.max_steps = 9})};
  };
  add("endless", endless, {ones({})});
  expect_all_to_agree(0);
}

}  // namespace
}  // namespace weft::test
