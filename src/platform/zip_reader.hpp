#pragma once

// Errors here give only the cause. The public functions add the file's name.

#include <zlib.h>

#include <vector>

#include "platform/file.hpp"
#include "platform/zip_format.hpp"

namespace weft::detail::zip {

struct Directory {
  std::vector<Member> members;
  std::string comment;
};

/// `check_count` gets the number of members before any is read, and may throw.
Directory read_directory(const InputFile& file, void (*check_count)(std::size_t));

/// Reads a stored or deflated member from its start.
class MemberReader {
 public:
  MemberReader(const InputFile& file, const Member& member);
  MemberReader(const MemberReader&) = delete;
  MemberReader& operator=(const MemberReader&) = delete;
  ~MemberReader() { inflateEnd(&stream_); }

  void read(std::span<std::byte> bytes);
  /// Passes over the rest, and checks the CRC.
  void finish();

 private:
  void read_stored(std::span<std::byte> bytes);
  void read_deflated(std::span<std::byte> bytes);

  const InputFile& file_;
  const Member& member_;
  std::uint64_t position_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t given_ = 0;
  std::uint32_t crc_ = 0;
  z_stream stream_{};
  std::vector<std::byte> deflated_;
};

}  // namespace weft::detail::zip
