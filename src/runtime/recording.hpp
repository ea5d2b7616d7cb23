#pragma once

#include <list>

#include "backend/compiled.hpp"
#include "tensor/watch.hpp"
#include "transform/trace.hpp"

namespace weft::detail {

/// The first stage of `jit`, `Trainer` and `Executable`: a trace that later calls may replay, with what tells whether
/// they still can.
struct Recording {
  /// Its captures that are not recorded, such as views, are read again at each call.
  Trace trace{};
  Readings readings{};
  /// The function's result, without its tensors.
  std::shared_ptr<const void> skeleton{};
  Device device{};
  /// How many of the first outputs overwrite the first inputs.
  int update_count = 0;
  /// Whether the function joins a float32 argument to float64.
  bool widens_arguments = false;
  /// The last bits of the constants that were computed while tracing depend on these two.
  int threads = 0;
  std::int64_t instruction_set = 0;

  /// Traces `f`, which puts a Watch on `readings` around all of the user's code that it calls. With `trace` as
  /// the tracer, views are frozen into constants.
  void record(std::string_view caller, const FlatFunction& f, std::span<const Spec> inputs,
              decltype(&detail::trace) tracer = &trace_with_live_views);
  /// Whether the function captured a tensor that an enclosing transform is recording. Then this is good for one call.
  bool is_enclosed() const;
};

/// Whether two Programs have the same instructions and constants. Host ops and rules count by their names.
bool same_program(const Program& a, const Program& b);

/// Whether a Program holds functions of the user's: host ops or, if `rules_count`, custom derivatives.
bool holds_code(const Program& program, bool rules_count);

/// The values of `x` as a compiled function takes them: contiguous, and on `device`. Only if that needs a copy is it
/// made, in `copies`.
const Array* as_input(const Tensor& x, Device device, std::list<Array>& copies);

}  // namespace weft::detail
