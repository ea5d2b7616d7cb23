#pragma once

#include <limits>

#include "codegen/code.hpp"

namespace weft::detail::machine {

/// Where each value of some Code is used. A *position* counts the lines in the order in which they run.
class Lifetimes {
 public:
  static constexpr int kNever = std::numeric_limits<int>::max();

  explicit Lifetimes(const Code& code);

  /// The lines, with each operand replaced by the value whose bits it has. A version is no operand any more.
  std::vector<Line> lines;
  std::vector<LineId> order;
  /// Per value: the position of its line, and the last position at which it is needed. A value that a loop or a patch
  /// uses from outside is needed until that ends.
  std::vector<int> first;
  std::vector<int> last;
  /// Per position of a begin_loop or a begin_patch: that of its end.
  std::vector<int> end_of;

  /// The first use after `position`, which must not be less than at the last call.
  int next_use(LineId id, int position) {
    int& next = cursors_[id];
    while (next < starts_[id + 1] && uses_[next] <= position) ++next;
    return next < starts_[id + 1] ? uses_[next] : kNever;
  }

 private:
  std::vector<int> uses_;     // the positions, sorted by value
  std::vector<int> starts_;   // per value: where its own begin
  std::vector<int> cursors_;  // per value
};

}  // namespace weft::detail::machine
