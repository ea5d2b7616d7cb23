#include "weft/tree/flatten.hpp"

#include <algorithm>

#include "weft/tree/ties.hpp"

namespace weft::detail {

const Ties::Met* Ties::find(std::uint64_t tie) const {
  const auto found = std::ranges::find(met_, tie, &Met::tie);
  return found != met_.end() ? &*found : nullptr;
}

std::size_t Ties::collect(const Tensor& place, Leaves& leaves) {
  if (const std::uint64_t tie = tie_of(place); tie != 0) {
    if (const Met* met = find(tie)) return met->position;
    met_.push_back({tie, leaves.size(), {}});
  }
  leaves.push_back(without_tie(place));
  return leaves.size() - 1;
}

void Ties::fill(Tensor& place, std::span<const Tensor>& leaves) {
  const std::uint64_t tie = tie_of(place);
  if (const Met* met = tie != 0 ? find(tie) : nullptr) {
    place = met->replacement;
    return;
  }
  place = with_tie(leaves.front(), tie != 0 ? new_tie() : 0);
  leaves = leaves.subspan(1);
  if (tie != 0) met_.push_back({tie, 0, place});
}

void Ties::renew(Tensor& place) {
  std::span<const Tensor> itself(&place, 1);
  if (tie_of(place) != 0) fill(place, itself);
}

}  // namespace weft::detail
