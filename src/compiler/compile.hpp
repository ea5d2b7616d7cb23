#pragma once

#include "codegen/plan.hpp"
#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

struct CompileOptions {
  /// The first `update_count` outputs overwrite the first `update_count` inputs, whose Specs they have.
  int update_count = 0;
  /// One per input, or none if all are contiguous.
  std::vector<Strides> input_strides{};
  int first_check = 0;
  /// Whether the updates are copies, such as a loop's carries, which a run that fails may leave changed.
  bool updates_copies = false;
  /// Whether to leave out the outputs that are inputs, which the caller has already.
  bool skips_inputs = false;
};

Plan compile(const Program& program, const CompileOptions& options, const Target& target);

}  // namespace weft::detail
