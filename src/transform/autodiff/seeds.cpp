#include "transform/autodiff/seeds.hpp"

#include "core/fail.hpp"
#include "ops/rules.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

Tensor loss_seed(std::string_view caller, const Tensor& loss) {
  refuse_complex(caller, loss.dtype());
  if (loss.size() != 1 || !is_floating(loss.dtype())) {
    fail("{}: the loss must be one floating number, but is {}. Reduce it, with sum or mean.", caller, loss.spec());
  }
  return ones_like(loss);
}

Leaves as_seeds(std::string_view what, const Leaves& seeds, const Leaves& values) {
  if (seeds.size() != values.size()) fail("{}s: {} are needed, but there are {}.", what, values.size(), seeds.size());
  Leaves checked(seeds.size());
  for (std::size_t index = 0; index < seeds.size(); ++index) {
    const Tensor& value = values[index];
    if (!seeds[index].defined() || !is_differentiable(value.dtype())) continue;
    if (seeds[index].shape() != value.shape()) {
      fail("{} {} has shape {}, but the tensor that it belongs to has shape {}.", what, index, seeds[index].shape(),
           value.shape());
    }
    checked[index] = seeds[index].to(value.dtype());
  }
  return checked;
}

Leaves finished(Leaves derivatives, const Leaves& values) {
  derivatives = or_zeros(std::move(derivatives), values);
  for (std::size_t index = 0; index < values.size(); ++index) {
    Tensor& derivative = derivatives[index] = release_graph(derivatives[index]);
    // A filled value stays in the compiler's sight while tracing, and joins any device there.
    if (node_of(values[index]).has_data()) derivative = beside(derivative, values[index].device());
  }
  return derivatives;
}

}  // namespace weft::detail
