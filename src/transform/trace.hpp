#pragma once

#include <functional>

#include "core/program.hpp"
#include "weft/tree/flatten.hpp"

namespace weft::detail {

using FlatFunction = std::function<Leaves(const Leaves&)>;

struct Trace {
  /// Its inputs are the function's, and then the captures. Plain tensors that the function captured are constants.
  Program program;
  /// What the function captured that an enclosing transform is recording.
  Leaves captures;
  Device device;
};

/// Calls `f` on placeholders, and extracts what it did.
Trace trace(const FlatFunction& f, std::span<const Spec> inputs);

/// The Specs of `leaves`, with filled tensors moved to the device of the others.
std::vector<Spec> input_specs(std::string_view caller, std::span<const Tensor> leaves);

/// Runs a Program as ordinary ops, so that enclosing transforms see them.
Leaves replay(const Program& program, std::span<const Tensor> inputs);

}  // namespace weft::detail
