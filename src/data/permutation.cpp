// The rows are sorted by random bits, which gives the same order everywhere, whereas std::shuffle differs between
// standard libraries. Random keys are spread evenly, so two rounds of dealing leave them almost sorted.

#include "data/permutation.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "weft/ops/random.hpp"

namespace weft::detail {

namespace {

/// Deals entries into 2^`bits` piles, by their leading bits after the first `skipped`. Returns where each pile ends.
std::vector<std::size_t> deal(std::span<std::uint64_t> piles, int skipped, int bits, const auto& entry_at) {
  const auto pile_of = [&](std::uint64_t entry) { return entry << skipped >> (64 - bits); };
  std::vector<std::size_t> next(std::size_t{1} << bits);
  for (std::size_t index = 0; index < piles.size(); ++index) ++next[pile_of(entry_at(index))];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
  for (std::size_t index = 0; index < piles.size(); ++index) piles[next[pile_of(entry_at(index))]++] = entry_at(index);
  return next;
}

}  // namespace

Tensor permutation(const Tensor& key, std::int64_t count) {
  if (key.dtype() != DType::u64 || key.rank() != 0)
    fail("data::batches: `shuffle` must be one key, such as random::key(0), but it is {}.", key.spec());
  const Array drawn = host_values("Shuffling", random::bits(key, {count}));
  const auto* const bits = reinterpret_cast<const std::uint64_t*>(drawn.data());
  const Array order = Array::on_host({count}, DType::i64);
  const std::span entries(reinterpret_cast<std::uint64_t*>(order.data()), count);

  // An entry has its row in place of its last bits.
  const int row_bits = std::bit_width(static_cast<std::uint64_t>(count)), first_bits = std::clamp(row_bits - 14, 1, 10);
  const std::uint64_t row_mask = (std::uint64_t{1} << row_bits) - 1;
  const auto is_before = [&](std::uint64_t a, std::uint64_t b) {
    return (a ^ b) > row_mask ? a < b : std::pair{bits[a & row_mask], a} < std::pair{bits[b & row_mask], b};
  };
  std::vector<std::uint64_t> pile;
  std::size_t start = 0;
  for (const std::size_t end :
       deal(entries, 0, first_bits, [&](std::size_t row) { return (bits[row] & ~row_mask) | row; })) {
    pile.resize(end - start);
    deal(pile, first_bits, std::clamp(row_bits - first_bits + 1, 1, 22),
         [&](std::size_t index) { return entries[start + index]; });
    for (std::size_t index = 1; index < pile.size(); ++index) {
      for (std::size_t at = index; at > 0 && is_before(pile[at], pile[at - 1]); --at) std::swap(pile[at], pile[at - 1]);
    }
    for (const std::uint64_t entry : pile) entries[start++] = entry & row_mask;
  }
  return wrap(order);
}

}  // namespace weft::detail
