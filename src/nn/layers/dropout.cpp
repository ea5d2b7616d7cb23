#include "weft/nn/dropout.hpp"

#include <cmath>

#include "nn/model/blueprint.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/random.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::LayerCall;

namespace {

using Drop = Tensor (*)(const Tensor&, const Tensor&, double, const DropoutOptions&);

/// `x`, with `dropped` in place of the share `p` of its elements.
Tensor drop_out(std::string_view caller, const Tensor& key, const Tensor& x, double dropped, double p,
                const DropoutOptions& options) {
  detail::require_probability(caller, "p", p);
  const detail::AxisMask shared = options.dims.size() > 0 ? ~detail::resolve_axes(caller, options.dims, x.shape()) : 0;
  const Tensor kept = random::bernoulli(key, 1 - p, detail::reduced_shape(x.shape(), shared));
  return detail::apply(detail::Op::where, {kept, x, full({}, dropped, x.dtype())},
                       p > 0 && p < 1 ? detail::DropoutMask() : detail::Attributes());
}

Blueprint dropping(std::string_view name, Drop drop, double p, const DropoutOptions& options) {
  detail::require_probability(name, "p", p);
  Blueprint layer{fmt::format("{} {}", name, p)};
  layer.add_mode(true);
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    return call.is_training() && p > 0 ? drop(call.next_key(), x, p, options) : x;
  });
  return layer;
}

/// It keeps the mask's key, and not the mask, so that its state does not depend on the batch.
Blueprint keeping_its_mask(double p, const DropoutOptions& options) {
  Blueprint layer = dropping("VariationalHiddenDropout", dropout, p, options);
  layer.keys.emplace_back("mask_key");
  layer.flags.set("update_mask", false);
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    if (!call.is_training()) return x;
    if (call.flag("update_mask")) {
      call.state.set("mask_key", call.next_key());
      call.state.set("update_mask", false);
    }
    return dropout(call.state.at("mask_key"), x, p, options);
  });
  return layer;
}

}  // namespace

Tensor dropout(const Tensor& key, const Tensor& x, double p, const DropoutOptions& options) {
  return drop_out("dropout", key, detail::as_floating(x) * (p < 1 ? 1 / (1 - p) : 0), 0, p, options);
}

Tensor alpha_dropout(const Tensor& key, const Tensor& x, double p, const DropoutOptions& options) {
  constexpr double kLimit = -1.7580993408473766;
  const double scale = p < 1 ? 1 / std::sqrt((1 - p) * (1 + p * kLimit * kLimit)) : 0;
  return detail::rounded_once(x, [&](const Tensor& y) {
    return drop_out("alpha_dropout", key, y, kLimit, p, options) * scale - scale * kLimit * p;
  });
}

Dropout::Dropout(double p, const DropoutOptions& options) : Layer(dropping("Dropout", dropout, p, options)) {}
AlphaDropout::AlphaDropout(double p, const DropoutOptions& options)
    : Layer(dropping("AlphaDropout", alpha_dropout, p, options)) {}
VariationalHiddenDropout::VariationalHiddenDropout(double p, const DropoutOptions& options)
    : Layer(keeping_its_mask(p, options)) {}

}  // namespace weft::nn
