// CMake compiles this once for each mistake, and expects one error that names it.

#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/control.hpp"
#include "weft/transform/executable.hpp"
#include "weft/transform/grad.hpp"
#include "weft/transform/jit.hpp"

using weft::Tensor;

struct Settings {
  int order = 2;
#if !defined(FIELD_WITHOUT_EQUALITY)
  bool operator==(const Settings&) const = default;
#endif
};

struct Model {
  Tensor weight;
  Settings settings;
  WEFT_FIELDS(weight, settings)
};

Model use(const Model& model, const Tensor& x) {
  const auto loss = [](const Model& own, const Tensor& input) { return sum(own.weight * input); };
#if defined(LOSS_IS_A_NUMBER)
  return weft::grad([&](const Model& own) { return loss(own, x).item<double>(); })(model);
#elif defined(GRAD_WITH_TOO_FEW_ARGUMENTS)
  return weft::grad(loss)(model);
#elif defined(JIT_WITH_TOO_MANY_ARGUMENTS)
  weft::jit(loss)(model, x, x);
  return model;
#elif defined(COMPILE_WITH_TOO_FEW_ARGUMENTS)
  weft::compile(loss, model);
  return model;
#elif defined(STEP_WITHOUT_AN_OUTPUT)
  return {weft::scan([](const Tensor& carry, const Tensor& row) { return carry + row; }, x[0], x).first, {}};
#else
  return weft::jit(weft::grad(loss))(model, x);
#endif
}
