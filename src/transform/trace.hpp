#pragma once

// From a graph to a Program, and back.

#include "ir/program.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

struct Trace {
  /// Its inputs are the function's, and then the captures.
  Program program;
  /// What the function used that it did not compute, and that is not a constant of the Program.
  Leaves captures;
};

/// Calls `f` on placeholders, and extracts what descends from them. Other tensors are captures if an enclosing
/// transform is recording them, and constants if not.
Trace trace(const FlatFunction& f, std::span<const Spec> inputs);

/// As `trace`, but a view is a capture too, and so is not copied.
Trace trace_with_live_views(const FlatFunction& f, std::span<const Spec> inputs);

/// As `trace`, for a body that runs only as often as its loop says. So it owns every recorded node made meanwhile.
/// All that it uses from outside is a capture, unless it is a plain filled tensor.
Trace trace_body(const FlatFunction& f, std::span<const Spec> inputs);

/// What has been recorded on the way to `outputs` since `next_serial` gave `start`.
Trace extract_since(std::uint64_t start, const Leaves& outputs);

/// Calls `tracer(f, inputs)`. If the inputs are on the CPU only for being filled tensors, and `f` brings them together
/// with a GPU's, it tries again with them there.
Trace trace_anywhere(decltype(&trace) tracer, const FlatFunction& f, std::vector<Spec> inputs);

/// Puts all of a body on `device`. Its filled operands, which may be variables, join the others there.
void move_to(Program& body, Device device);

/// The device of a Program that is to be compiled. Throws if it has two.
Device only_device(std::string_view caller, const Program& program);

/// The Specs of `leaves`, with filled tensors moved to the device of the others.
std::vector<Spec> input_specs(std::string_view caller, std::span<const Tensor> leaves);

/// The tensor that a `fill` or a `constant` stands for.
Tensor source_value(const Program& program, const Instruction& instruction);

/// Applies an instruction that is not compound.
Tensor replay_one(const Program& program, const Instruction& instruction, const Leaves& operands);

/// Runs a Program as ordinary ops, so that enclosing transforms see them.
Leaves replay(const Program& program, std::span<const Tensor> inputs);
/// The same, with each `scan` written out step by step.
Leaves replay_unrolled(const Program& program, const Leaves& inputs);

}  // namespace weft::detail
