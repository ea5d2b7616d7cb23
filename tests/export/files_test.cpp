#include "export/c_program.hpp"

namespace weft::test {
namespace {

class ExportedFiles : public CProgram {
 protected:
  static Tensor twice(const Tensor& x) { return 2 * x; }
  std::string text_of(const std::string& name) const { return file_tests::content_of(path(name)); }

  /// Whether C that calls the exported file returns 0.
  bool holds_in_c(const std::string& stem, const std::string& statements, const std::string& options = "") const {
    write("main.c", "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n#include \"" + stem +
                        ".h\"\nint main(void) {" + statements + "}\n");
    return succeeds(compiler() + " -fsanitize=address,undefined " + options + " main.c " + stem + ".c -lm && ./a.out");
  }
};

TEST_F(ExportedFiles, NamesCannotBreakOut) {
  const Tree weights{{"*/ #error ?\?/\n\"", tensor<float>({1, 2, 3, 4, 5, 6, 7, 8, 9})}};
  const auto f = [](const Tree& w, const Tensors& in) {
    return Tensors{w.leaves()[0].second * in[0], in[1] + in[2] + in[3]};
  };
  const ExportOptions options{.inputs = {"int", "a); evil(", "a_evil", "NAN"}, .outputs = {"", "größe\\"}};
  export_c(path("2 my-model.c"), options, f, weights, Tensors(4, placeholder({9})));
  EXPECT_TRUE(mentions(text_of("2 my-model.h"), {"int x2_my_model(const float* int_v1, const float* a_evil,"}));
  EXPECT_TRUE(succeeds(compiler() + " -c '2 my-model.c' && c++ -Wall -Werror -fsyntax-only -x c++ '2 my-model.h'"));
  for (const char* name : {"tanh", "main", "time", "f32", "region1", "exp_f32"})
    EXPECT_ERROR(export_c(path("f.c"), {.name = name}, twice, placeholder({2})), name, "another name");
  EXPECT_ERROR(export_c(path("a\"b.c"), twice, placeholder({2})), "cannot portably include");
}

TEST_F(ExportedFiles, OnlyWeftsOwnFilesAreReplaced) {
  write("f.h", "int mine;\n");
  EXPECT_ERROR(export_c(path("f.c"), twice, placeholder({2})), "f.h", "will not replace");
  EXPECT_EQ(text_of("f.h"), "int mine;\n");
  EXPECT_FALSE(std::filesystem::exists(path("f.c")));
  export_c(path("new/g.c"), twice, placeholder({2}));
  export_c(path("new/g.c"), twice, placeholder({3}));
  EXPECT_TRUE(mentions(text_of("new/g.h"), {"float32[3]"}));
  EXPECT_ERROR(export_c(path("f.cpp"), twice, placeholder({2})), "must end in .c");
}

TEST_F(ExportedFiles, WhatCannotRunAloneIsRefused) {
  const auto sensor = host_op(
      "sensor", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [](std::span<const Tensor>, std::span<Output> out) { out[0].span<float>()[0] = 3; });
  const auto f = [&](const Tensor& a, const Tensor& b) { return sensor({a})[0] * b; };
  EXPECT_ERROR(export_c(path("f.c"), f, placeholder({}), placeholder({})), "\"sensor\" is a host op");
  export_c(path("f.c"), f, ones({}), placeholder({}));
  EXPECT_TRUE(holds_in_c("f", "float x = 2; f_workspace w; return f(&x, &x, &w) || x != 6;"));
  EXPECT_FALSE(succeeds(compiler() + " -ffast-math -c f.c 2> errors"));
}

TEST_F(ExportedFiles, StateIsCarriedInOneBufferAndAStatusHasAMessage) {
  const auto step = [](const Tensor& h, const Tensor& index) { return std::pair{flip(h, 0) + h(index), h * 1}; };
  export_c(path("step.c"), step, placeholder({40}), placeholder({}, DType::i32));
  EXPECT_TRUE(holds_in_c("step", R"(
    float h[40], old[40]; int32_t index = 1; step_workspace w;
    for (int i = 0; i < 40; ++i) h[i] = i;
    if (step(h, &index, h, old, &w) || h[0] != 40 || h[39] != 1 || old[39] != 39) return 1;
    index = 40;
    return !strstr(step_message(step(h, &index, h, old, &w)), "out of range") || h[0] != 40;)"));
}

TEST_F(ExportedFiles, SizeFollowsTheProgramAndFloat32UsesNoDouble) {
  const auto size_for = [&](std::int64_t steps, std::int64_t width) {
    const auto f = [&](const Tensor& x, const Tensor& a) {
      const auto step = [&](const Tensor&, const Tensor& h) {
        return tanh(matmul(h, a)) + softplus(h) / sqrt(1 + h * h);
      };
      return grad([&](const Tensor& h) { return sum(for_loop(steps, step, h)); })(linalg::solve(a, x));
    };
    export_c(path("f.c"), f, placeholder({width}), placeholder({width, width}));
    return static_cast<double>(text_of("f.c").size());
  };
  EXPECT_LT(size_for(10'000, 512), 1.3 * size_for(10, 64));
  EXPECT_FALSE(mentions(text_of("f.c"), {"double"}));
  EXPECT_TRUE(succeeds(compiler() + " -Wdouble-promotion -c f.c && ! nm f.o | grep -E ' [BbDd] |alloc'"));
}

TEST_F(ExportedFiles, CasadisInterfaceGivesSparseDerivatives) {
  const auto f = [](const Tensor& x) { return x(Slice{1}) * square(x(Slice{0, -1})); };
  export_casadi(path("model.c"), f, placeholder({3}, DType::f64));
  // The Jacobian is [2 x0 x1, x0^2, 0; 0, 2 x1 x2, x1^2]. The Hessian is that of the first output.
  EXPECT_TRUE(holds_in_c("model", R"(
    const casadi_int pattern[] = {2, 3, 0, 1, 3, 4, 0, 0, 1, 1};
    const double x[] = {2, 3, 5}, seed[] = {1, 0}, jacobian[] = {12, 4, 30, 9}, hessian[] = {6, 4, 4, 0, 0, 0};
    const double* arg[] = {x, 0, seed, 0};
    double found[6], *res[] = {found, 0, 0}, *w;
    casadi_int doubles;
    jac_adj1_model_work(0, 0, 0, &doubles);
    w = malloc(sizeof(double) * doubles);
    int wrong = memcmp(jac_model_sparsity_out(0), pattern, sizeof pattern) || jac_adj1_model_n_in() != 4;
    wrong |= jac_model(arg, res, 0, w, 0) || memcmp(found, jacobian, sizeof jacobian);
    wrong |= jac_adj1_model(arg, res, 0, w, 0);
    for (int i = 0; i < 6; ++i) wrong |= found[i] != hessian[i];
    free(w);
    return wrong;)"));

  const auto endless = [](const Tensor& x) {
    return while_loop([](const Tensor& h) { return h < 9; }, [&](const Tensor& h) { return h + x; }, x);
  };
  EXPECT_ERROR(export_casadi(path("model.c"), endless, placeholder({})), "max_steps", "`order` to 0");
}

}  // namespace
}  // namespace weft::test
