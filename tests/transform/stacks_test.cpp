// Every stack of three transforms, over random programs. Each function is built twice: with the library's transforms,
// and with plain loops, plain branches and finite differences.

#include <random>

#include "support/checks.hpp"
#include "support/random_program.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

const Shape kShape{2, 3};

/// Both map kShape to kShape.
struct Twins {
  Function real;
  Function plain;
};

Tensor fixed(std::uint64_t seed, const Shape& shape = kShape) { return sample(shape, DType::f64, seed, {-0.7, 0.7}); }

/// Three different points near `x`.
Tensor variants(const Tensor& x) { return stack({x, x * 0.5 + 0.3, fixed(1) - x}); }
Tensor merged(const Tensor& three) { return three[0] * 0.5 - three[1] * 0.3 + three[2] * 0.4; }

Tensor difference(const Function& f, const Tensor& x, const Tensor& direction) {
  constexpr double kStep = 1.0 / 256;
  const auto across = [&](double step) { return f(x + direction * step) - f(x - direction * step); };
  return (8 * across(kStep) - across(2 * kStep)) / (12 * kStep);
}

Twins with_grad(const Twins& f) {
  const auto loss = [](const Function& g) { return [g](const Tensor& x) { return sum(g(x) * fixed(2)); }; };
  return {grad(loss(f.real)), [g = loss(f.plain)](const Tensor& x) {
            Tensors slopes;
            for (const Tensor& unit : unstack(eye(6, DType::f64))) {
              slopes.push_back(difference(g, x, reshape(unit, kShape)));
            }
            return reshape(stack(slopes), kShape);
          }};
}

Twins with_jvp(const Twins& f) {
  return {[=](const Tensor& x) { return jvp(f.real, x, cos(x) * 0.5).second; },
          [=](const Tensor& x) { return difference(f.plain, x, cos(x) * 0.5); }};
}

Twins with_vmap(const Twins& f) {
  return {[=](const Tensor& x) { return merged(vmap(f.real, {.in = {1}})(moveaxis(variants(x), 0, 1))); },
          [=](const Tensor& x) {
            const Tensor all = variants(x);
            return merged(stack({f.plain(all[0]), f.plain(all[1]), f.plain(all[2])}));
          }};
}

Twins with_jit(const Twins& f) { return {jit(f.real), f.plain}; }

/// The start, the slices and a capture all depend on the argument.
Twins with_scan(const Twins& f) {
  const auto step_of = [](const Function& g, const Tensor& captured) {
    return [=](const Tensor& carry, const Tensor& x) {
      const Tensor y = g((carry + x) * 0.4);
      return std::pair{(y + captured) * 0.4, y * carry};
    };
  };
  return {[=](const Tensor& x) {
            const auto [last, outputs] = scan(step_of(f.real, sin(x)), x, variants(x));
            return last + merged(outputs);
          },
          [=](const Tensor& x) {
            Tensor carry = x;
            Tensors outputs;
            for (const Tensor& slice : unstack(variants(x))) {
              std::tie(carry, outputs.emplace_back()) = step_of(f.plain, sin(x))(carry, slice);
            }
            return carry + merged(stack(outputs));
          }};
}

/// Draws smooth programs, with branches and loops whose course depends on the values.
class Programs {
 public:
  explicit Programs(std::uint64_t seed) : engine_(seed) {}

  Twins draw(int depth) {
    if (depth == 0) return primitive();
    const Twins f = draw(depth - 1);
    const Twins g = primitive();
    switch (engine_() % 6) {
      case 0: return both(f, g, [](const Function& a, const Function& b, const Tensor& x) { return a(b(x)); });
      case 1: return both(f, g, [](const Function& a, const Function& b, const Tensor& x) { return a(x) * b(x); });
      case 2: return branch(f, g);
      case 3: return repeat(f);
      case 4: return {checkpoint(f.real), f.plain};
      default: return with_rule(f, engine_() % 2 == 0);
    }
  }

  /// How near a plain function has come to taking another course. A finite difference must not straddle one.
  double margin = kInfinity;

 private:
  Twins primitive() {
    const Tensor w = fixed(engine_());
    const Tensor matrix = fixed(engine_(), {3, 3});
    const std::vector<Function> all{
        [=](const Tensor& x) { return sin(x + w); },
        [=](const Tensor& x) { return tanh(matmul(x, matrix) + w[0]); },
        [=](const Tensor& x) { return softmax(x * w, 0) - mean(x, 1, {.keepdims = true}); },
        [=](const Tensor& x) { return matmul(matmul(x, transpose(w)), x) * 0.5; },
        [=](const Tensor& x) { return take(x, tensor<int>({2, 0, 2}), 1) * sigmoid(x); },
        [=](const Tensor& x) { return concat({softplus(slice(x, 1, 1, 3)), slice(x * w, 1, 0, 1)}, 1); },
        [=](const Tensor& x) { return reshape(transpose(x), kShape) / sqrt(square(x) + 4); },
        [=](const Tensor& x) { return where(w > 0, exp(x * 0.5), flip(x, 0)) * 0.5; },
    };
    const Function& chosen = all[engine_() % all.size()];
    return {chosen, chosen};
  }

  static Twins both(const Twins& f, const Twins& g, const auto& join) {
    return {std::bind_front(join, f.real, g.real), std::bind_front(join, f.plain, g.plain)};
  }

  bool is_positive(const Tensor& x) {
    margin = std::min(margin, std::abs(x.item<double>()));
    return x.item<double>() > 0;
  }

  Twins branch(const Twins& f, const Twins& g) {
    return {[=](const Tensor& x) { return cond(x[0][1] > 0, f.real, g.real, x); },
            [=, this](const Tensor& x) { return is_positive(x[0][1]) ? f.plain(x) : g.plain(x); }};
  }

  /// Takes from no step to three.
  Twins repeat(const Twins& f) {
    using State = std::pair<Tensor, Tensor>;
    const auto step_of = [](const Function& g) {
      return [=](const State& state) { return State{state.first - 1, g(state.second) * 0.6}; };
    };
    const auto start = [](const Tensor& x) { return State{tanh(x[1][2]) * 1.5 + 0.7, x}; };
    return {[=](const Tensor& x) {
              const auto goes_on = [](const State& state) { return state.first > 0; };
              return while_loop(goes_on, step_of(f.real), start(x), {.max_steps = 4}).second;
            },
            [=, this](const Tensor& x) {
              State state = start(x);
              while (is_positive(state.first)) state = step_of(f.plain)(state);
              return state.second;
            }};
  }

  /// The function hides its derivative, and the rule gives it back.
  static Twins with_rule(const Twins& f, bool forward) {
    const auto hidden = [=](const Tensor& x) { return stop_gradient(f.real(x)); };
    if (forward) {
      return {custom_jvp(hidden, [=](const Tensor& x, const Tensor& dx) { return jvp(f.real, x, dx).second; }),
              f.plain};
    }
    return {custom_vjp([=](const Tensor& x) { return std::pair{hidden(x), x}; },
                       [=](const Tensor& x, const Tensor& dy) { return vjp(f.real, x).second(dy); }),
            f.plain};
  }

  std::mt19937_64 engine_;
};

struct Transform {
  std::string name;
  Twins (*apply)(const Twins&);
};

TEST(TransformStacks, AgreeWithPlainLoopsAndFiniteDifferences) {
  const std::vector<Transform> transforms{
      {"grad", with_grad}, {"jvp", with_jvp}, {"vmap", with_vmap}, {"jit", with_jit}, {"scan", with_scan}};
  for (const std::uint64_t seed : program_seeds(125)) {
    for (std::uint64_t attempt = 0;; ++attempt) {
      Programs programs(seed * 1000 + attempt / 4);
      Twins f = programs.draw(2);
      std::string name = "f";
      for (const std::uint64_t digit : {seed, seed / 5, seed / 25}) {
        f = transforms[digit % 5].apply(f);
        name = transforms[digit % 5].name + "(" + name + ")";
      }
      const Tensor x = fixed(seed * 1000 + attempt);
      const Tensor expected = f.plain(x);
      if (programs.margin < 0.02) continue;
      SCOPED_TRACE(name + ", WEFT_TEST_SEEDS=" + std::to_string(seed));
      EXPECT_TRUE(is_close(f.real(x), expected, 1e-6));
      EXPECT_TRUE(is_close(jit(f.real)(x), expected, 1e-6));
      break;
    }
  }
}

/// These programs use far more ops and dtypes, but are safe from rounding only on their own inputs. So one example
/// has those, and only its results are compared.
TEST(RandomPrograms, GiveTheSameInsideVmapAndScan) {
  for (const std::uint64_t seed : program_seeds(150)) {
    SCOPED_TRACE("WEFT_TEST_SEEDS=" + std::to_string(seed));
    const RandomProgram program = make_random_program(seed);
    if (program.inputs.empty()) continue;
    const auto beside_another = [](const Tensor& x) { return stack({is_floating(x.dtype()) ? x * 0.9 : x, x}); };
    const Tensors both = tree_map(beside_another, program.inputs);
    const auto second = [](const Tensors& results) { return tree_map([](const Tensor& x) { return x[1]; }, results); };
    const auto step = [&](const Tensor& carry, const Tensors& in) { return std::pair{carry, program.function(in)}; };
    const Tensors expected = program.function(program.inputs);
    EXPECT_TRUE(all_close(second(jit(vmap(program.function))(both)), expected, program.tolerance));
    EXPECT_TRUE(all_close(second(scan(step, scalar(0), both).second), expected, program.tolerance));
  }
}

}  // namespace
}  // namespace weft::test
