#pragma once

// Loops on lists of tensors. The rules for a loop are written as other loops, around its body.

#include "ir/compound.hpp"
#include "ops/batching.hpp"
#include "transform/autodiff/derivative.hpp"

namespace weft::detail {

using LoopLeaves = LoopOperands<Tensor>;

/// From the carries, a slice of each scanned operand and the captures, to the next carries and then a slice of each
/// stacked result.
using LoopStep = std::function<Leaves(const LoopLeaves&)>;

/// Traces `step` once, and applies a loop around it that has the name, length, limit and direction of `kind`.
Leaves run_loop(const LoopDefinition& kind, LoopLeaves operands, const LoopStep& step);

/// Applies a loop whose body is known.
Leaves apply_loop(std::shared_ptr<const LoopDefinition> loop, const Leaves& operands);

/// The cotangents of the operands in `wanted`.
Leaves pull_back(const LoopDefinition& loop, const CompoundCall& call, const Leaves& cotangents, const Flags& wanted);
Leaves push_forward(const LoopDefinition& loop, const CompoundCall& call, const Leaves& tangents);
std::vector<Batched> apply_batched(const LoopDefinition& loop, const std::vector<Batched>& operands, std::int64_t size);

/// A loop without a body yet.
LoopDefinition loop_kind(std::string name, std::int64_t length, Limit limit = Limit::length, bool reverse = false);

}  // namespace weft::detail
