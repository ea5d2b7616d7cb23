#pragma once

// The indices of gathers and scatters. An address needs its index in a word, so a simple index is loaded, computed and
// checked there, a lane at a time, and never enters a vector.

#include <tuple>

#include "codegen/nest/point.hpp"

namespace weft::detail {

/// Per step: whether IndexWords can compute it.
std::vector<bool> find_words(const Region& region);

/// `value` where the mask `holds`. Elsewhere it is 0, and the run fails.
LineId add_require(Memory& memory, const Step& require, LineId holds, LineId value);

class IndexWords {
 public:
  /// `varies` says which steps differ from lane to lane.
  IndexWords(Memory& memory, const Region& region, const std::vector<bool>& varies, std::span<const Point> points,
             LineId version)
      : memory_(memory),
        builder_(memory.builder()),
        region_(region),
        varies_(varies),
        points_(points),
        version_(version) {}

  LineId word(std::size_t point, int step, int lane);
  /// Words are loaded only when they are needed. This loads those now that the Region's stores will overwrite.
  void load_overwritten();

 private:
  LineId add_word(std::size_t point, const Step& step, int lane);
  LineId add_checked(const Step& require, std::size_t point, int lane);

  Memory& memory_;
  CodeBuilder& builder_;
  const Region& region_;
  const std::vector<bool>& varies_;
  std::span<const Point> points_;
  LineId version_;
  std::map<std::tuple<std::size_t, int, int>, LineId> words_;
};

}  // namespace weft::detail
