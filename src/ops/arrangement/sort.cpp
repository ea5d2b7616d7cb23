// Every dtype and both directions become unsigned keys that rise, so there is one sorting routine.

#include "weft/ops/sort.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "ops/axes.hpp"
#include "tensor/compound.hpp"

namespace weft {

namespace {

using detail::Array;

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

template <class T>
void order_rows(const Array& x, const Array& positions, bool descending) {
  constexpr std::int64_t kShortestForBytes = 96;
  const std::int64_t length = x.spec.shape.back();
  std::vector<Entry> entries;
  std::vector<Entry> spare;
  for (std::int64_t first = 0; first < x.spec.shape.elements(); first += length) {
    const T* values = reinterpret_cast<const T*>(x.data()) + first;
    entries.resize(length);
    for (std::int64_t i = 0; i < length; ++i) entries[i] = {key_of(values[i], descending), i};
    if (length < kShortestForBytes) {
      std::ranges::sort(entries);
    } else {
      sort_by_bytes(entries, spare);
    }
    std::ranges::transform(entries, reinterpret_cast<std::int64_t*>(positions.data()) + first, &Entry::second);
  }
}

/// A dtype that has keys, and holds every value of `dtype`.
DType keyed_dtype(DType dtype) {
  if (is_floating(dtype)) return dtype == DType::f64 ? DType::f64 : DType::f32;
  return dtype == DType::u64 ? DType::u64 : DType::i64;
}

Tensor order_along(std::string_view caller, const Tensor& x, int axis, SortOptions options) {
  detail::refuse_complex(caller, x.dtype());
  const Tensor rows = moveaxis(detail::without_gradient(x), axis, -1).to(keyed_dtype(x.dtype()));
  detail::HostDefinition host;
  host.name = caller;
  host.results = {{rows.shape(), DType::i64}};
  host.takes_batches = true;
  host.function = [options](std::span<const Array> in, std::span<const Array> out) {
    switch (in[0].spec.dtype) {
      case DType::f32: return order_rows<float>(in[0], out[0], options.descending);
      case DType::f64: return order_rows<double>(in[0], out[0], options.descending);
      case DType::u64: return order_rows<std::uint64_t>(in[0], out[0], options.descending);
      default: return order_rows<std::int64_t>(in[0], out[0], options.descending);
    }
  };
  return moveaxis(detail::apply_host(std::move(host), std::span(&rows, 1))[0], -1, axis);
}

}  // namespace

Tensor sort(const Tensor& x, std::int64_t axis, SortOptions options) {
  const int resolved = detail::resolve_axis("sort", axis, x.shape());
  const Tensor order = order_along("sort", x, resolved, options);
  return detail::apply(detail::Op::gather, {x, order}, detail::OneAxis{resolved});
}

Tensor argsort(const Tensor& x, std::int64_t axis, SortOptions options) {
  return order_along("argsort", x, detail::resolve_axis("argsort", axis, x.shape()), options);
}

}  // namespace weft
