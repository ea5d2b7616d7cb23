#include "codegen/nest/gate.hpp"

#include <algorithm>
#include <cmath>

namespace weft::detail {

int find_gate(const Region& region, std::span<const int> terms) {
  const auto constant = [&](int index) {
    const Step& step = region.steps[index];
    return step.op == Op::fill ? step.attributes.as<FillValue>().value.as<double>() : NAN;
  };
  std::vector<bool> is_masked;
  std::vector<int> gate_of;  // per step
  const auto has_mask = [&](const Step& step) {
    const std::vector<int>& in = step.operands;
    if (step.op == Op::cast) return region.steps[in[0]].dtype == DType::boolean;
    if (step.op == Op::where) return constant(in[2]) == 0;
    if (step.op == Op::divide) return static_cast<bool>(is_masked[in[0]]);
    const bool is_product = step.op == Op::multiply || step.op == Op::times_slope || step.op == Op::mul_or_zero;
    return is_product && (is_masked[in[0]] || is_masked[in[1]]);
  };
  // A zero survives only those ops in which no NaN or infinity can spoil it.
  const auto inherited_gate = [&](const Step& step) {
    const std::vector<int>& in = step.operands;
    switch (step.op) {
      case Op::copy:
      case Op::negative:
      case Op::times_slope: return gate_of[in[0]];
      case Op::mul_or_zero: return std::max(gate_of[in[0]], gate_of[in[1]]);
      case Op::multiply: return std::isfinite(constant(in[1])) ? gate_of[in[0]] : -1;
      case Op::add:
      case Op::subtract: return gate_of[in[0]] == gate_of[in[1]] ? gate_of[in[0]] : -1;
      default: return -1;
    }
  };
  for (const Step& step : region.steps) {
    const bool counts = is_floating(step.dtype) && !step.reduced;
    const int inherited = counts ? inherited_gate(step) : -1;
    is_masked.push_back(counts && has_mask(step));
    gate_of.push_back(inherited < 0 && is_masked.back() ? static_cast<int>(gate_of.size()) : inherited);
  }
  const int gate = gate_of[terms[0]];
  return std::ranges::all_of(terms, [&](int term) { return gate_of[term] == gate; }) ? gate : -1;
}

}  // namespace weft::detail
