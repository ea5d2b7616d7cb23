#pragma once

#include <limits>
#include <set>

#include "compiler/plan/dataflow.hpp"

namespace weft::detail {

/// What a Region iterates over, without axes of size 1.
struct IterationSpace {
  Shape domain;
  AxisMask axes = 0;

  Shape reduced() const { return without_axes(domain, axes); }
  /// Whether a kernel costs more to start than to run over it, and what it stores is not worth freeing early.
  bool is_small() const { return domain.rank() <= 1 && axes == 0 && domain.elements() <= 256; }
  bool operator==(const IterationSpace&) const = default;
};

/// What a group's members ask of its kernel.
struct Traits {
  bool needs_interpreter = false;
  bool needs_generation = false;
  bool has_total = false;
  bool can_fail = false;
  int scatter = -1;  // the one member that is a scatter
  /// A scatter can only work in place once all that reads its old value has run. These are the first scatter whose old
  /// value a member gathers from, and the last that a member depends on.
  int precedes = std::numeric_limits<int>::max();
  int follows = -1;
  int formulas = 0;  // the members that are long functions, such as exp
  /// The axes and the positions at which a piece of a concat begins.
  std::set<std::pair<int, std::int64_t>> cuts{};
};

/// Values that run as one kernel; or one value that is not pointwise, with its results if it is compound.
struct Group {
  IterationSpace space;
  std::vector<int> members{};  // in order
  int product = -1;            // the matmul or convolution whose epilogue the other members are
  Traits traits{};
  int accesses = 0;  // at least as many as its loads and stores
};

struct Fusion {
  std::vector<Group> groups;
  std::vector<int> group_of;  // per value; negative for a source
  std::vector<bool> reduced;  // per value: see Step::reduced

  /// Whether a value's operands are read once per reduced row. A reduction's own operand is not.
  bool reads_reduced(const Dataflow& flow, int id) const { return reduced[id] && !flow[id].is_reduction(); }
};

Fusion fuse(const Dataflow& flow, const Target& target);

}  // namespace weft::detail
