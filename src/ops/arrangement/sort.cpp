// Every dtype and both directions become unsigned keys that rise, so there is one sorting routine.

#include "weft/ops/sort.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ops/arrangement/order.hpp"
#include "ops/axes.hpp"
#include "tensor/compound.hpp"

namespace weft {

namespace {

using detail::Array;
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

/// A radix sort from the lowest byte up, which skips the bytes that all keys share.
void sort_by_bytes(std::vector<Entry>& entries, std::vector<Entry>& spare) {
  const std::uint64_t least = std::ranges::min(entries, {}, &Entry::first).first;
  std::uint64_t varying = 0;
  for (auto& [key, position] : entries) varying |= key -= least;
  spare.resize(entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    const auto digit = [shift](std::uint64_t key) { return static_cast<std::uint8_t>(key >> shift); };
    if (digit(varying) == 0) continue;
    std::array<std::size_t, 256> next{};
    for (const Entry& entry : entries) ++next[digit(entry.first)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Entry& entry : entries) spare[next[digit(entry.first)]++] = entry;
    entries.swap(spare);
  }
}

/// Leaves in `best` the `count` least of the entries, in order. It is a heap meanwhile, which few entries enter.
void select_least(const auto& entry_at, std::int64_t length, std::int64_t count, std::vector<Entry>& best) {
  best.resize(count);
  for (std::int64_t i = 0; i < count; ++i) best[i] = entry_at(i);
  std::ranges::make_heap(best);
  for (std::int64_t i = count; i < length; ++i) {
    const Entry entry = entry_at(i);
    if (entry.first >= best.front().first) continue;
    std::ranges::pop_heap(best);
    best.back() = entry;
    std::ranges::push_heap(best);
  }
  std::ranges::sort_heap(best);
}

/// A row of `positions` may be shorter than one of `x`, and then gets the first in the order.
template <class T>
void order_rows(const Array& x, const Array& positions, Order order) {
  constexpr std::int64_t kShortestForBytes = 96;
  const std::int64_t length = x.spec.shape.back();
  const std::int64_t count = positions.spec.shape.back();
  std::vector<Entry> entries;
  std::vector<Entry> spare;
  for (std::int64_t row = 0; row * count < positions.spec.shape.elements(); ++row) {
    const T* values = reinterpret_cast<const T*>(x.data()) + row * length;
    const auto entry_at = [&](std::int64_t i) {
      return Entry{order.puts_nan_first && std::isnan(values[i]) ? 0 : key_of(values[i], order.descending), i};
    };
    if (16 * count <= length) {
      select_least(entry_at, length, count, entries);
    } else {
      entries.resize(length);
      for (std::int64_t i = 0; i < length; ++i) entries[i] = entry_at(i);
      if (length < kShortestForBytes) {
        std::ranges::sort(entries);
      } else {
        sort_by_bytes(entries, spare);
      }
    }
    std::ranges::transform(std::span(entries).first(count),
                           reinterpret_cast<std::int64_t*>(positions.data()) + row * count, &Entry::second);
  }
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
  detail::HostDefinition host;
  host.name = caller;
  host.results = {{detail::with_size(rows.shape(), rows.rank() - 1, count), DType::i64}};
  host.takes_batches = true;
  host.function = [order](std::span<const Array> in, std::span<const Array> out) {
    switch (in[0].spec.dtype) {
      case DType::f32: return order_rows<float>(in[0], out[0], order);
      case DType::f64: return order_rows<double>(in[0], out[0], order);
      case DType::u64: return order_rows<std::uint64_t>(in[0], out[0], order);
      default: return order_rows<std::int64_t>(in[0], out[0], order);
    }
  };
  return moveaxis(detail::apply_host(std::move(host), std::span(&rows, 1))[0], -1, axis);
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
