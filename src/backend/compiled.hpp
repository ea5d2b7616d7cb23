#pragma once

#include "backend/plan_summary.hpp"

namespace weft::detail {

/// From this many instructions on, it pays to give free memory back between the stages of compiling.
inline constexpr int kLargeProgram = 100'000;

/// A Program, compiled for one device.
class Compiled {
 public:
  Compiled(const Program& program, Device device, const CompileOptions& options, Effort effort);

  /// Returns the outputs that are not updates, in new buffers. Throws if a check fails.
  std::vector<Array> run(std::span<const Array* const> inputs) const;
  /// The same, on the inputs and then the outputs, wherever the caller has them.
  void run_on(std::span<const Binding> bindings) const;

  const PlanSummary& summary() const { return summary_; }

 private:
  Compiled(const Plan& plan, Device device, Effort effort);

  Backend* backend_;
  std::unique_ptr<Runner> runner_;
  PlanSummary summary_;
  std::vector<Array> outputs_;  // without buffers
};

}  // namespace weft::detail
