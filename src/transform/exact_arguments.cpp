#include "transform/exact_arguments.hpp"

#include "tensor/promotion.hpp"

namespace weft::detail {

namespace {

/// Leaves a transform before it has run what it traced.
struct StartAgain : std::exception {};

}  // namespace

ExactArguments::ExactArguments(const Leaves& arguments) : leaves(arguments) {
  for (Tensor& leaf : leaves) {
    is_widened.push_back(is_rounded_by_default(leaf));
    if (is_widened.back()) leaf = promoted(leaf, result_type(leaf.dtype(), DType::f64));
  }
}

Leaves ExactArguments::narrowed(Leaves placeholders) const {
  for (std::size_t index = 0; index < placeholders.size(); ++index) {
    Tensor& x = placeholders[index];
    if (is_widened[index]) x = by_default(x, is_complex(x.dtype()) ? DType::c64 : DType::f32);
  }
  return placeholders;
}

Leaves with_exact_arguments(const Leaves& arguments,
                            const std::function<Leaves(const Leaves&, const GuardedCall&)>& transform) {
  const WideningProbe probe;
  try {
    return transform(arguments, [&](const Leaves& placeholders, const FlatFunction& f) {
      for (std::size_t index = 0; index < arguments.size(); ++index) {
        if (has_default_precision(arguments[index])) probe.watch(placeholders[index], arguments[index]);
      }
      Leaves results = f(placeholders);
      if (probe.has_seen_widening() && std::ranges::any_of(arguments, is_rounded_by_default)) throw StartAgain();
      return results;
    });
  } catch (const StartAgain&) {
    const ExactArguments exact(arguments);
    return transform(exact.leaves, [&](const Leaves& placeholders, const FlatFunction& f) {
      return f(exact.narrowed(placeholders));
    });
  }
}

}  // namespace weft::detail
