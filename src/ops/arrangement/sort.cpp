// Every dtype and both directions become unsigned keys that rise, so there is one sorting routine.

#include "weft/ops/sort.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/arrangement/order.hpp"
#include "ops/axes.hpp"
#include "tensor/compound.hpp"

namespace weft {

namespace {

using detail::Order;

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
constexpr std::uint64_t kLastKey = ~std::uint64_t{0};

std::uint64_t key_of(std::uint64_t x, bool descending) { return descending ? ~x : x; }
std::uint64_t key_of(std::int64_t x, bool descending) {
  return key_of(static_cast<std::uint64_t>(x) ^ kSignBit, descending);
}
/// Both zeros get one key.
std::uint64_t key_of(double x, bool descending) {
  const auto magnitude = std::bit_cast<std::uint64_t>(std::abs(x));
  if (std::isnan(x)) return kLastKey;
  return std::signbit(x) == descending ? kSignBit + magnitude : kSignBit - magnitude;
}

/// A key, and the position that it came from.
using Entry = std::pair<std::uint64_t, std::int64_t>;
using Entries = std::span<Entry>;

/// A radix sort from the lowest byte up, which skips the bytes that all keys share.
/// Returns whichever of the two buffers holds the result.
Entries sort_by_bytes(Entries entries, Entries spare) {
  const std::uint64_t least = std::ranges::min(entries, {}, &Entry::first).first;
  std::uint64_t varying = 0;
  for (auto& [key, position] : entries) varying |= key -= least;
  for (int shift = 0; shift < 64; shift += 8) {
    const auto digit = [shift](std::uint64_t key) { return static_cast<std::uint8_t>(key >> shift); };
    if (digit(varying) == 0) continue;
    std::array<std::size_t, 256> next{};
    for (const Entry& entry : entries) ++next[digit(entry.first)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Entry& entry : entries) spare[next[digit(entry.first)]++] = entry;
    std::swap(entries, spare);
  }
  return entries;
}

constexpr std::int64_t kRun = 16;

/// Moves the `count` least entries to the front of `room`, in order. Once there are that many, another comes in only if
/// it is below the greatest of them. `may_precede(i, j)` is a quick test, which is true if value i comes before value
/// j.
void select_least(const auto& entry_at, const auto& may_precede, std::int64_t length, std::int64_t count,
                  Entries room) {
  // A few are kept in order. Of more, the greater ones are dropped only whenever the room is full.
  const bool keeps_order = count <= 24;
  for (std::int64_t i = 0; i < count; ++i) room[i] = entry_at(i);
  keeps_order ? std::sort(room.begin(), room.begin() + count)
              : std::nth_element(room.begin(), room.begin() + count - 1, room.begin() + count);
  std::int64_t filled = count;
  const Entry& bound = room[count - 1];
  const auto drop_greater = [&] {
    std::nth_element(room.begin(), room.begin() + count - 1, room.begin() + std::exchange(filled, count));
  };
  for (std::int64_t first = count; first < length; first += kRun) {
    const std::int64_t end = std::min(first + kRun, length);
    int hits = first + kRun > length ? 1 : 0;
    if (hits == 0) {
#pragma GCC unroll 1  // or it would be unrolled before it is vectorised
      for (std::int64_t i = 0; i < kRun; ++i) hits += may_precede(first + i, bound.second) ? 1 : 0;
    }
    for (std::int64_t i = first; hits > 0 && i < end; ++i) {
      if (!keeps_order) {
        room[filled] = entry_at(i);
        filled += room[filled].first < bound.first ? 1 : 0;
      } else if (may_precede(i, bound.second) && entry_at(i).first < bound.first) {
        const Entry entry = entry_at(i);
        std::int64_t place = count - 1;
        for (; place > 0 && entry.first < room[place - 1].first; --place) room[place] = room[place - 1];
        room[place] = entry;
      }
    }
    if (filled + kRun > std::ssize(room)) drop_greater();
  }
  if (keeps_order) return;
  drop_greater();
  std::ranges::sort(room.first(count));
}

/// A row of the positions may be shorter than one of the values, and then gets the first in the order.
template <class T>
detail::RoutineKernel order_rows(const detail::RoutineSpecs& specs, Order order) {
  constexpr std::int64_t kShortestForBytes = 96;
  const std::int64_t length = specs.operands[0].shape.back();
  const std::int64_t count = specs.results[0].shape.back();
  const std::int64_t total = specs.results[0].shape.elements();
  const bool selects = 8 * count <= length;
  const std::int64_t held = selects ? 3 * count + kRun : length;
  const auto run = [=](const detail::RoutineMemory& memory) {
    auto* const room = reinterpret_cast<Entry*>(memory.scratch);
    for (std::int64_t row = 0; row * count < total; ++row) {
      const T* values = reinterpret_cast<const T*>(memory.operands[0]) + row * length;
      const auto entry_at = [&](std::int64_t i) {
        return Entry{order.puts_nan_first && std::isnan(values[i]) ? 0 : key_of(values[i], order.descending), i};
      };
      Entries entries(room, held);
      if (selects) {
        // A NaN on either side passes these.
        const auto is_greater = [&](std::int64_t i, std::int64_t j) { return !(values[i] <= values[j]); };
        const auto is_less = [&](std::int64_t i, std::int64_t j) { return !(values[i] >= values[j]); };
        order.descending ? select_least(entry_at, is_greater, length, count, entries)
                         : select_least(entry_at, is_less, length, count, entries);
      } else {
        for (std::int64_t i = 0; i < length; ++i) entries[i] = entry_at(i);
        if (length < kShortestForBytes) {
          std::ranges::sort(entries);
        } else {
          entries = sort_by_bytes(entries, Entries(room + length, length));
        }
      }
      std::ranges::transform(entries.first(count), reinterpret_cast<std::int64_t*>(memory.results[0]) + row * count,
                             &Entry::second);
    }
  };
  return {(selects ? held : 2 * length) * std::int64_t{sizeof(Entry)}, run};
}

/// A dtype that has keys, and holds every value of `dtype`.
DType keyed_dtype(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::f64 ? DType::f64 : DType::f32;
  return dtype == DType::u64 ? DType::u64 : DType::i64;
}

}  // namespace

Tensor detail::order_along(std::string_view caller, const Tensor& x, int axis, std::int64_t count, Order order) {
  detail::refuse_complex(caller, x.dtype());
  const Tensor rows = moveaxis(detail::without_gradient(x), axis, -1).to(keyed_dtype(x.dtype()));
  const auto prepare = [order](const RoutineSpecs& specs) {
    switch (specs.operands[0].dtype) {
      case DType::f32: return order_rows<float>(specs, order);
      case DType::f64: return order_rows<double>(specs, order);
      case DType::u64: return order_rows<std::uint64_t>(specs, order);
      default: return order_rows<std::int64_t>(specs, order);
    }
  };
  const Spec positions{with_size(rows.shape(), rows.rank() - 1, count), DType::i64};
  const std::array settings{order.descending ? 1.0 : 0.0, order.puts_nan_first ? 1.0 : 0.0};
  const Tensor found =
      apply_routine("sort", {.prepare = prepare, .own_axes = 1, .settings = settings}, {rows}, {positions})[0];
  const double beside_nan =
      std::numeric_limits<double>::infinity() * (order.descending == order.puts_nan_first ? 1 : -1);
  const Composite name{.name = order.descending ? "falling_order" : "rising_order", .parameter = beside_nan};
  return moveaxis(as_composite(name, found, {rows}), -1, axis);
}

Tensor sort(const Tensor& x, std::int64_t axis, SortOptions options) {
  const int resolved = detail::resolve_axis("sort", axis, x.shape());
  const Tensor order = detail::order_along("sort", x, resolved, x.shape()[resolved], {options.descending});
  return detail::apply(detail::Op::gather, {x, order}, detail::OneAxis{resolved});
}

Tensor argsort(const Tensor& x, std::int64_t axis, SortOptions options) {
  const int resolved = detail::resolve_axis("argsort", axis, x.shape());
  return detail::order_along("argsort", x, resolved, x.shape()[resolved], {options.descending});
}

}  // namespace weft
