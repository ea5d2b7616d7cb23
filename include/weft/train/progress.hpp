#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "weft/tensor/tensor.hpp"

namespace weft {

struct ProgressOptions {
  /// Shown before the bar.
  std::string label{};
  /// The least time between redraws, in seconds.
  double interval = 0.1;
  std::FILE* output = stderr;
};

/// A progress bar on one line of a terminal. Where the output is not a terminal it writes nothing.
///
///     epoch 3 [==========          ] 235/469  loss 0.3127  1520 steps/s  0:01 left
///
/// It erases itself at the last step or when it is destroyed, so the program's own lines are all that stay.
class Progress {
 public:
  explicit Progress(std::int64_t total_steps, ProgressOptions options = {});
  Progress(Progress&&) noexcept;
  Progress& operator=(Progress&&) noexcept;
  ~Progress();

  /// Counts one step. `loss` has one element, and is read only for a redraw, since reading waits for its device.
  void step(const Tensor& loss);
  void step();

  /// Erases the bar until the next redraw, to make way for other output.
  void clear();

 private:
  struct Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace weft
