#pragma once

// Errors here give only the cause. The public functions add the file's name.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weft::detail {

/// Throws if `count` bytes are needed but fewer are `left`. `what` names those bytes in the message.
void require_bytes(std::string_view what, std::uint64_t count, std::uint64_t left);

/// Owns an open file.
class Descriptor {
 public:
  /// Opens as POSIX `open` does, or throws the reason.
  Descriptor(const std::filesystem::path& path, int flags);
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }
  /// Whether `path` still leads to this file.
  bool is_at(const std::filesystem::path& path) const;

 private:
  int number_;
};

/// A regular file, read at any offset.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  std::int64_t size() const { return size_; }
  bool is_at(const std::filesystem::path& path) const { return descriptor_.is_at(path); }
  /// Throws unless the file has `count` bytes at `offset`. `what` names those bytes in the message.
  void require(std::string_view what, std::int64_t offset, std::uint64_t count) const;

  void read(std::int64_t offset, std::span<std::byte> destination) const;
  /// All its bytes, for reading. The system pages them in and out as they are needed. Calls share one mapping.
  std::shared_ptr<const std::byte> map() const;
  // These two `require` their bytes first.
  std::string read_text(std::string_view what, std::int64_t offset, std::uint64_t count) const;
  std::uint64_t read_little_endian(std::string_view what, std::int64_t offset, int bytes) const;

 private:
  Descriptor descriptor_;
  std::int64_t size_ = 0;
  mutable std::shared_ptr<const std::byte> mapping_;
};

}  // namespace weft::detail
