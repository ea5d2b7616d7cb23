#pragma once

// Errors here give only the cause. The public functions add the file's name.

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace weft::detail {

/// Throws, calling them `what`, unless `count` bytes are among those that are `left`.
void require_bytes(std::string_view what, std::uint64_t count, std::uint64_t left);

/// Owns an open file.
class Descriptor {
 public:
  /// Opens as POSIX `open` does, or throws the reason.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// A regular file, read at any offset.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  std::int64_t size() const { return size_; }
  /// Throws, calling them `what`, unless the file has `count` bytes at `offset`.
  void require(std::string_view what, std::int64_t offset, std::uint64_t count) const;

  void read(std::int64_t offset, std::span<std::byte> destination) const;
  // These two `require` their bytes first.
  std::string read_text(std::string_view what, std::int64_t offset, std::uint64_t count) const;
  std::uint64_t read_little_endian(std::string_view what, std::int64_t offset, int bytes) const;

 private:
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Writes a temporary file beside its target, which stays untouched until `commit`.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write_text(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_little_endian(std::uint64_t value, int bytes);

  /// For a library that opens the file itself.
  const std::filesystem::path& temporary() const { return temporary_; }
  /// Removes the temporary files that killed processes have left for the same target.
  void remove_abandoned() const;

  /// Syncs the content, renames it over the target, and syncs the rename.
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Descriptor descriptor_;
  bool committed_ = false;
};

}  // namespace weft::detail
