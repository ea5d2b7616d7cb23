#pragma once

#include "backend/compiled.hpp"
#include "backend/cpu/runtime/real_time.hpp"
#include "runtime/carried.hpp"
#include "runtime/versions.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

/// What the copies of an Executable share.
struct CompiledFunction {
  CompiledFunction(const FlatFunction& f, const Signature& first_weights, const Leaves& examples);

  void publish(const Signature& new_weights);

  /// All that the Plans need of one set of weights.
  struct Version {
    std::vector<Array> fixed;
    std::vector<cpu::RealTimePlan::Packed> packed;  // per Plan
  };

  Signature weights;  // with zeros for values
  std::vector<Spec> inputs;
  std::vector<Spec> outputs{};
  /// It gives those fixed values that are not weights as they are.
  std::optional<Compiled> preparation{};
  /// Per fixed value: the weight that it is, or a larger number.
  std::vector<ValueId> sources{};
  /// For one call, and unless `batch` is 1, for that many.
  std::vector<cpu::RealTimePlan> plans{};
  /// The updates of the first Plan.
  std::vector<Carried> carried{};
  std::size_t batch = 1;
  Versions<Version> versions{};
};

}  // namespace weft::detail
