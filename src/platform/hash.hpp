#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::detail {

/// The hash for whatever is written to disk or compared between processes, where `std::hash` may differ from one
/// build to the next. It is MurmurHash64A on little-endian words, with the seed 0xC70F6907, and must never change.
inline std::uint64_t stable_hash(std::string_view bytes) {
  constexpr std::uint64_t kMultiplier = 0xC6A4A7935BD1E995U;
  const auto mixed = [](std::uint64_t x) { return x ^ (x >> 47); };
  std::uint64_t hash = 0xC70F6907U ^ (bytes.size() * kMultiplier);
  for (std::uint64_t word = 0; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    hash = (hash ^ (mixed(word * kMultiplier) * kMultiplier)) * kMultiplier;
  }
  if (std::uint64_t tail = 0; !bytes.empty()) {
    std::memcpy(&tail, bytes.data(), bytes.size());
    hash = (hash ^ tail) * kMultiplier;
  }
  return mixed(mixed(hash) * kMultiplier);
}

}  // namespace weft::detail
