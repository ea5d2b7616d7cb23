#pragma once

#include "backend/recorder.hpp"

namespace weft::detail {

/// A Program, compiled for one device.
class Compiled {
 public:
  Compiled(const Program& program, Device device, const CompileOptions& options, Effort effort);

  /// Returns the outputs that are not updates, in new buffers. Throws if a check fails.
  std::vector<Array> run(std::span<const Array* const> inputs) const;
  /// The same, on the inputs and then the outputs, wherever the caller has them.
  void run_on(std::span<const Binding> bindings) const;

  std::size_t kernel_count() const { return kernel_count_; }
  std::size_t arena_bytes() const { return arena_bytes_; }

 private:
  Backend* backend_;
  std::unique_ptr<Runner> runner_;
  std::vector<Array> outputs_;  // without buffers
  std::vector<Check> checks_;
  KernelTable table_;  // null for a single op
  std::size_t kernel_count_;
  std::size_t arena_bytes_;
};

}  // namespace weft::detail
