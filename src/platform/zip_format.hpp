#pragma once

// The numbers of PKWARE's zip format that its reader and its writer share. Every field is little-endian.

#include <cstdint>
#include <string>

namespace weft::detail::zip {

// The signatures that records begin with.
inline constexpr std::uint32_t kLocalHeader = 0x04034B50;
inline constexpr std::uint32_t kDirectoryEntry = 0x02014B50;
inline constexpr std::uint32_t kEnd = 0x06054B50;
inline constexpr std::uint32_t kWideEnd = 0x06064B50;
inline constexpr std::uint32_t kWideEndLocator = 0x07064B50;

/// A field of 32 bits with this value has its real one, of 64 bits, in the extra field with the tag kWideFields.
inline constexpr std::uint64_t kSeeWideField = 0xFFFFFFFF;
inline constexpr std::uint16_t kWideFields = 1;
/// The most bytes of a name or a comment, and the most members that kEnd can count.
inline constexpr std::size_t kMost16Bits = 0xFFFF;

inline constexpr std::uint16_t kStored = 0;
inline constexpr std::uint16_t kDeflated = 8;

struct Member {
  std::string name{};
  std::uint16_t method = kStored;
  bool is_encrypted = false;
  std::uint32_t crc = 0;
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t offset = 0;  // of its local header
};

}  // namespace weft::detail::zip
