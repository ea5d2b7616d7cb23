#pragma once

#include "weft/transform/flat.hpp"

namespace weft {

struct VmapOptions {
  /// Per argument: the axis that holds the examples, in each of its tensors; or `std::nullopt` for an argument that all
  /// examples share. If empty, axis 0 of every argument.
  std::vector<std::optional<std::int64_t>> in{};
  /// The axis for the examples in each tensor of the result.
  std::int64_t out = 0;
};

namespace detail {
Leaves map_arguments(const FlatFunction& f, const std::vector<Leaves>& arguments, const VmapOptions& options);
}  // namespace detail

/// A function that applies `f` to each example of a batch, and stacks the results. `f` is called once, on placeholders
/// for one example, and each of its ops then runs on the whole batch.
template <class F = Tensor (*)(const Tensor&)>
auto vmap(F f, VmapOptions options = {}) {
  return [f = std::move(f), options = std::move(options)]<class... Args>(const Args&... args) {
    if constexpr (detail::ArgumentCheck<F, const Args&...>::kFits) {
      detail::Mould<detail::ResultOf<F, Args...>> result;
      const auto flat = [&](const detail::Leaves& leaves) {
        return result.flatten(std::apply(f, detail::unflatten(detail::pack(args...), leaves)));
      };
      return result.unflatten(detail::map_arguments(std::cref(flat), {detail::flatten(args)...}, options));
    } else {
      return Tensor();
    }
  };
}

}  // namespace weft
