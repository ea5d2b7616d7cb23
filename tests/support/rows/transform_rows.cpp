// Loops, branches, custom rules and host ops, so that they get every check that other ops do.

#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

Tensor recurrence(In in, bool reverse) {
  const auto step = [&](const Tensor& state, const Tensor& x) {
    const Tensor next = tanh(matmul(state, in[2]) + x);
    return std::pair{next, next * x};
  };
  const auto [last, outputs] = scan(step, in[0], in[1], {.reverse = reverse});
  return outputs + last;
}

Tensor nested_scans(In in) {
  const auto outer = [&](const Tensor& total, const Tensor& matrix) {
    return foldl_init([&](const Tensor& sum, const Tensor& row) { return sin((sum * in[1] + row) / 4); }, matrix,
                      total);
  };
  return foldl_init(outer, in[0], in[1]);
}

/// How many steps it takes depends on the values.
Tensor growth(In in) {
  const auto is_small = [](const Tensor& x) { return sum(x) < 40; };
  return while_loop(is_small, [&](const Tensor& x) { return x * 1.5 + in[1]; }, in[0], {.max_steps = 20}) / 20;
}

Tensor branches(In in) {
  return cond(
      in[1][0] > 0, [&](const Tensor& x) { return sin(x) * in[1]; }, [](const Tensor& x) { return x * x; }, in[0]);
}

Tensor cube_on_host(const Tensor& x) {
  static const auto op = host_op(
      "cube", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [](std::span<const Tensor> in, std::span<Output> out) {
        const Tensor cubes = in[0] * in[0] * in[0];
        if (cubes.dtype() == DType::f32) cubes.copy_to(out[0].span<float>());
        if (cubes.dtype() == DType::f64) cubes.copy_to(out[0].span<double>());
        if (cubes.dtype() == DType::c64) cubes.copy_to(out[0].span<std::complex<float>>());
        if (cubes.dtype() == DType::c128) cubes.copy_to(out[0].span<std::complex<double>>());
      });
  return op({x.to(result_type(x.dtype(), DType::f32))})[0].to(x.dtype());
}

Tensor cube_with_backward(const Tensor& x) {
  return custom_vjp([](const Tensor& a) { return std::pair{cube_on_host(a), a}; },
                    [](const Tensor& a, const Tensor& dy) { return conj(3 * a * a) * dy; })(x);
}

/// The rule uses the function's own result.
Tensor quotient_with_forward(const Tensor& a, const Tensor& b) {
  return custom_jvp([](const Tensor& x, const Tensor& y) { return stop_gradient(x / y); },
                    [](const Tensor&, const Tensor& y, const Tensor& out, const Tensor& dx, const Tensor& dy) {
                      return (dx - out * dy) / y;
                    })(a, b);
}

}  // namespace

Rows transform_rows() {
  const OpInput square{{4, 4}, {-0.5, 0.5}};
  return {
      {"scan", [](In in) { return recurrence(in, false); }, {kMatrix, kCube, square}},
      {"scan_reverse", [](In in) { return recurrence(in, true); }, {kMatrix, kCube, square}},
      {"foldl_init", nested_scans, {{{2, 3, 4}}, kRow}},
      {"while_loop", growth, {kPositiveRow, kPositiveRow}},
      {"cond", branches, {kMatrix, kRow}},
      {"checkpoint",
       [](In in) { return checkpoint([&](const Tensor& x) { return sin(x * in[1]) * x; })(in[0]); },
       {kMatrix, kRow}},
      unary("custom_vjp", cube_with_backward, {{kBatch, 4}, {-1, 1}}),
      of_two("custom_jvp", quotient_with_forward, kMatrix, {{4}, {1, 3}}),
  };
}

}  // namespace weft::test::rows
