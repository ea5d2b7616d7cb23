#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "platform/fail.hpp"
#include "platform/system_call.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "Files are little-endian, and are read and written as is.");

}  // namespace

void require_bytes(std::string_view what, std::uint64_t count, std::uint64_t left) {
  if (count > left) fail("it is truncated or damaged: {} needs {} bytes, but only {} remain", what, count, left);
}

Descriptor::Descriptor(const fs::path& path, int flags)
    : number_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}

Descriptor::~Descriptor() { ::close(number_); }

bool Descriptor::is_at(const fs::path& path) const {
  struct stat own{};
  struct stat there{};
  return ::fstat(number_, &own) == 0 && ::stat(path.c_str(), &there) == 0 && own.st_dev == there.st_dev &&
         own.st_ino == there.st_ino;
}

// Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused.
InputFile::InputFile(const std::string& path) : descriptor_(path, O_RDONLY | O_NONBLOCK) {
  struct stat status{};
  checked([&] { return ::fstat(descriptor_.get(), &status); });
  require_regular(status);
  size_ = status.st_size;
}

void InputFile::require(std::string_view what, std::int64_t offset, std::uint64_t count) const {
  require_bytes(what, count, std::max<std::int64_t>(size_ - offset, 0));
}

void InputFile::read(std::int64_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    const ssize_t count = checked([&] {
      return ::pread(descriptor_.get(), destination.data(), std::min(destination.size(), kMaxTransfer), offset);
    });
    if (count == 0) fail("it was truncated while being read");
    destination = destination.subspan(static_cast<std::size_t>(count));
    offset += count;
  }
}

std::shared_ptr<const std::byte> InputFile::map() const {
  if (mapping_ != nullptr) return mapping_;
  void* const start = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_.get(), 0);
  if (start == MAP_FAILED) fail("it cannot be mapped: {}", std::generic_category().message(errno));
  return mapping_ = {static_cast<const std::byte*>(start),
                     [start, size = size_](const std::byte*) { ::munmap(start, size); }};
}

std::string InputFile::read_text(std::string_view what, std::int64_t offset, std::uint64_t count) const {
  require(what, offset, count);
  std::string text(count, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::uint64_t InputFile::read_little_endian(std::string_view what, std::int64_t offset, int bytes) const {
  require(what, offset, bytes);
  std::uint64_t value = 0;
  read(offset, std::as_writable_bytes(std::span(&value, 1)).first(bytes));
  return value;
}

}  // namespace weft::detail
