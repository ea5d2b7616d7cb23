#include "io/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <random>

#include "core/fail.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "Files are little-endian, and are read and written as is.");

/// Some systems refuse to move 2 GiB in one call.
constexpr std::size_t kMaxTransfer = std::size_t{1} << 30;

/// Makes a system call, again if a signal interrupts it, and throws if it fails.
auto checked(auto call) {
  while (true) {
    const auto result = call();
    if (result != -1) return result;
    if (errno != EINTR) fail("{}", std::generic_category().message(errno));
  }
}

void require_regular(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail("it is a directory");
  if (!S_ISREG(status.st_mode)) fail("it is not a regular file");
}

/// The file that a save to `path` replaces. A rename would destroy a link or a device, and ignores the target's
/// permissions, so the first is followed and the others are checked here.
fs::path save_target(const std::string& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::path(".") / path, error);
  if (error) fail("{}", error.message());
  if (struct stat status{}; ::stat(target.c_str(), &status) == 0) {
    require_regular(status);
    checked([&] { return ::access(target.c_str(), W_OK); });
  }
  return target;
}

std::string temporary_prefix(const fs::path& target) {
  return fmt::format(".weft-{:016x}-", std::hash<std::string>()(target.filename()));
}

/// The name is random because process ids repeat, in a container at every restart.
fs::path temporary_beside(const fs::path& target) {
  std::random_device entropy;
  return target.parent_path() / fmt::format("{}{:08x}{:08x}.tmp", temporary_prefix(target), entropy(), entropy());
}

}  // namespace

void require_bytes(std::string_view what, std::uint64_t count, std::uint64_t left) {
  if (count > left) fail("it is truncated or damaged: {} needs {} bytes, but only {} remain", what, count, left);
}

Descriptor::Descriptor(const fs::path& path, int flags)
    : number_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}

Descriptor::~Descriptor() { ::close(number_); }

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

AtomicFile::AtomicFile(const std::string& path)
    : target_(save_target(path)),
      temporary_(temporary_beside(target_)),
      descriptor_(temporary_, O_WRONLY | O_CREAT | O_EXCL) {
  ::flock(descriptor_.get(), LOCK_EX);  // which tells `remove_abandoned` that its writer lives
  // Before any content, so that a private file is never readable. A file system without modes may refuse.
  if (struct stat previous{}; ::stat(target_.c_str(), &previous) == 0) {
    ::fchmod(descriptor_.get(), previous.st_mode & 0777);
  }
}

AtomicFile::~AtomicFile() {
  if (!committed_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        checked([&] { return ::write(descriptor_.get(), bytes.data(), std::min(bytes.size(), kMaxTransfer)); });
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void AtomicFile::write_little_endian(std::uint64_t value, int bytes) {
  write(std::as_bytes(std::span(&value, 1)).first(bytes));
}

void AtomicFile::remove_abandoned() const {
  const std::string prefix = temporary_prefix(target_);
  std::error_code error;
  for (fs::directory_iterator entry(target_.parent_path(), error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path() == temporary_ || !entry->path().filename().string().starts_with(prefix)) continue;
    const int other = ::open(entry->path().c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (other < 0) continue;
    if (::flock(other, LOCK_EX | LOCK_NB) == 0) ::unlink(entry->path().c_str());
    ::close(other);
  }
}

void AtomicFile::commit() {
  const Descriptor directory(target_.parent_path(), O_RDONLY | O_DIRECTORY);
  checked([&] { return ::fsync(descriptor_.get()); });
  checked([&] { return ::rename(temporary_.c_str(), target_.c_str()); });
  committed_ = true;
  checked([&] { return ::fsync(directory.get()); });
}

}  // namespace weft::detail
