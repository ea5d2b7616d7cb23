#pragma once

#include <string>
#include <vector>

#include "weft/transform/executable.hpp"

namespace weft {

struct ExportOptions {
  /// Of the C function. Without it, the file's name stands for it.
  std::string name{};
  /// A name for each tensor of the inputs, and of the result. Whatever C does not allow in one is replaced.
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  /// Only for CasADi: the highest order of derivative that the file holds, from 0 to 2.
  int order = 2;
};

namespace detail {

void write_c(const std::string& path, const ExportOptions& options, const FlatFunction& f, const SplitArguments& given);
void write_casadi(const std::string& path, const ExportOptions& options, const FlatFunction& f,
                  const SplitArguments& given);

}  // namespace detail

/// Writes `f(weights, inputs...)` as C99, with the arguments of `compile`. The path ends in ".c", and a header is
/// written beside it. Neither replaces a file that Weft did not write.
template <class F, class Weights, class... Inputs>
void export_c(const std::string& path, const ExportOptions& options, const F& f, const Weights& weights,
              const Inputs&... inputs) {
  detail::write_c(path, options, detail::on_leaves(f, weights, inputs...), detail::split_arguments(weights, inputs...));
}

template <class F, class Weights, class... Inputs>
  requires(!std::same_as<F, ExportOptions>)
void export_c(const std::string& path, const F& f, const Weights& weights, const Inputs&... inputs) {
  export_c(path, ExportOptions(), f, weights, inputs...);
}

/// As `export_c`, but with the interface that `casadi.external` loads, and with the function's derivatives.
template <class F, class Weights, class... Inputs>
void export_casadi(const std::string& path, const ExportOptions& options, const F& f, const Weights& weights,
                   const Inputs&... inputs) {
  detail::write_casadi(path, options, detail::on_leaves(f, weights, inputs...),
                       detail::split_arguments(weights, inputs...));
}

template <class F, class Weights, class... Inputs>
  requires(!std::same_as<F, ExportOptions>)
void export_casadi(const std::string& path, const F& f, const Weights& weights, const Inputs&... inputs) {
  export_casadi(path, ExportOptions(), f, weights, inputs...);
}

}  // namespace weft
