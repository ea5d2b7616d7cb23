#pragma once

#include <vector>

#include "platform/atomic_file.hpp"
#include "platform/zip_format.hpp"

namespace weft::detail::zip {

/// Every member is dated 1 January 1980, so that equal contents give equal files.
class Writer {
 public:
  using Bytes = std::span<const std::byte>;

  explicit Writer(WorkFile& file) : file_(file) {}

  /// The member holds `parts`, one after the other. Its name is UTF-8, of at most kMost16Bits bytes.
  void add(const std::string& name, std::span<const Bytes> parts, bool deflates);
  /// Writes the directory. The comment has at most kMost16Bits bytes.
  void finish(std::string_view comment);

 private:
  std::uint64_t position() const;
  void write_deflated(std::span<const Bytes> parts);

  WorkFile& file_;
  std::vector<Member> members_;
};

}  // namespace weft::detail::zip
