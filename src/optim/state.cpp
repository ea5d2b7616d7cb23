#include "weft/optim/state.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/transform/jit.hpp"

namespace weft::detail {

namespace {

// Rules see real numbers of at least 32 bits. In float16 Adam's epsilon would be 0, and a gradient of 0 would give NaN.

Spec working_spec(Spec spec) {
  if (is_complex(spec.dtype)) spec.shape.push_back(2);
  spec.dtype = is_half(spec.dtype) ? DType::f32 : real_dtype(spec.dtype);
  return spec;
}

Tensor to_working(const Tensor& x) { return is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : widened(x); }

Tensor from_working(const Tensor& x, DType dtype) {
  if (!is_complex(dtype)) return x.to(dtype);
  return squeeze(make_complex(slice(x, -1, 0, 1), slice(x, -1, 1, 2)), -1);
}

}  // namespace

optim::State Optimiser::setup(const optim::Rule& rule, NamedLeaves params) {
  const RuleDefinition& definition = weft_definition(rule);
  optim::State state;
  state.apply_ = definition.apply;
  state.hyperparameters_ = definition.hyperparameters;
  state.step_ = zeros({}, DType::i64);
  state.paths_ = std::move(params.paths);
  for (const Tensor& leaf : params.leaves) {
    state.moments_.push_back(is_inexact(leaf.dtype()) ? definition.init(to_working(leaf)) : Tree());
  }
  return to_device(state, common_device("optim::setup", params.leaves));
}

std::pair<optim::State, Leaves> Optimiser::update(const optim::State& state, const NamedLeaves& params,
                                                  const NamedLeaves& gradients) {
  if (state.apply_ == nullptr) fail("optim::update: the state is empty. Make one with optim::setup.");
  require_same_paths("optim::update (the state and the parameters)", state.paths_, params.paths);
  require_same_paths("optim::update (the parameters and the gradients)", params.paths, gradients.paths);
  for (std::size_t index = 0; index < params.leaves.size(); ++index) {
    const Tensor& parameter = params.leaves[index];
    const auto require_like = [&](const char* role, const Tensor& other, const Spec& wanted) {
      if (other.shape() == wanted.shape && other.dtype() == wanted.dtype) return;
      fail("optim::update: the parameter \"{}\" is {}, but its {} is {}.", params.paths[index], parameter.spec(), role,
           other.spec());
    };
    require_like("gradient", gradients.leaves[index], parameter.spec());
    for_each_leaf(state.moments_[index],
                  [&](const Tensor& moment) { require_like("state", moment, working_spec(parameter.spec())); });
  }

  // Compiled, each leaf takes one pass, and moments that decay to nothing do not linger as slow denormals.
  static const auto& step = *new auto(jit([](optim::State next, Leaves values, const Leaves& slopes) {
    next.step_ += 1;
    for (std::size_t index = 0; index < values.size(); ++index) {
      if (!is_inexact(values[index].dtype())) continue;
      const Tensor value = to_working(values[index]);
      RuleOutput out =
          next.apply_({next.hyperparameters_, next.step_, next.moments_[index], value, to_working(slopes[index])});
      next.moments_[index] = std::move(out.state);
      values[index] = from_working(value - out.change, values[index].dtype());
    }
    return std::pair{std::move(next), std::move(values)};
  }));
  return step(state, params.leaves, gradients.leaves);
}

}  // namespace weft::detail
