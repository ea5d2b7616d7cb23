#include "platform/atomic_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "platform/fail.hpp"
#include "platform/hash.hpp"
#include "platform/system_call.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// The file that a save to `path` replaces. A rename would replace a link or a device itself, and ignores the target's
/// permissions. So this follows links, and refuses a target that is not a writable regular file.
fs::path save_target(const std::string& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::path(".") / path, error);
  if (error) fail("{}", error.message());
  // weakly_canonical has resolved every link but one whose target does not exist yet.
  if (fs::is_symlink(target, error)) return save_target(target.parent_path() / fs::read_symlink(target, error));
  if (struct stat status{}; ::stat(target.c_str(), &status) == 0) {
    require_regular(status);
    checked([&] { return ::access(target.c_str(), W_OK); });
  }
  return target;
}

/// Temporary files have predictable names, so abandoned ones are found without listing a large folder.
fs::path work_path(const fs::path& target, std::string_view role) {
  return target.parent_path() / fmt::format(".weft-{:016x}-{}.tmp", stable_hash(target.filename().native()), role);
}

/// Removes a work file if no process holds its lock, and calls `last_look` just before. False if the file remains.
bool remove_if_abandoned(const fs::path& path, bool waits, const std::function<void()>& last_look = {}) {
  // NFS locks only files that are open for writing.
  const int number = ::open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
  if (number < 0) return errno == ENOENT;
  const Descriptor file(number);
  while (::flock(number, waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    if (errno != EINTR) return false;
  }
  if (!file.is_at(path)) return true;
  if (last_look) last_look();
  return ::unlink(path.c_str()) == 0;
}

/// Copies a file's owner, mode and access list, as far as the process and the file system allow. Only root can change
/// the owner.
void copy_access(const fs::path& from, const struct stat& status, int to) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  constexpr std::size_t kMostListBytes = 65536;
  const bool keeps_group = ::fchown(to, status.st_uid, status.st_gid) == 0 || ::fchown(to, -1, status.st_gid) == 0;
  // If the group cannot be kept, the new group gets only the permissions that all other users have.
  ::fchmod(to, status.st_mode & (keeps_group ? 07777 : 0707 | (status.st_mode & 07) << 3));
  std::string list(kMostListBytes, '\0');
  const ssize_t size = keeps_group ? ::getxattr(from.c_str(), kAccessList, list.data(), list.size()) : -1;
  size > 0 ? ::fsetxattr(to, kAccessList, list.data(), size, 0) : ::fremovexattr(to, kAccessList);
}

/// Some file systems cannot sync a folder, or even a file.
void sync_if_possible(int descriptor) {
  checked([&] { return ::fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP || errno == ENOSYS ? 0 : -1; });
}

}  // namespace

bool WorkFile::create(const fs::path& path, int mode) {
  const int number = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (number < 0 && (errno == EEXIST || errno == EINTR)) return false;
  if (number < 0) fail("{}", std::generic_category().message(errno));
  descriptor_.emplace(number);
  while (::flock(number, LOCK_EX) != 0 && errno == EINTR) {
  }
  // Before the lock was taken, another save may have removed the file as abandoned.
  if (descriptor_->is_at(path)) path_ = path;
  return !path_.empty();
}

WorkFile::~WorkFile() {
  if (!path_.empty()) ::unlink(path_.c_str());
  // A child of `fork` has the file open too, so closing it would not be enough.
  if (descriptor_) ::flock(descriptor_->get(), LOCK_UN);
}

void WorkFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        checked([&] { return ::write(descriptor_->get(), bytes.data(), std::min(bytes.size(), kMaxTransfer)); });
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void WorkFile::write_little_endian(std::uint64_t value, int bytes) {
  write(std::as_bytes(std::span(&value, 1)).first(bytes));
}

std::int64_t WorkFile::seek(std::int64_t offset, int whence) {
  return checked([&] { return ::lseek(descriptor_->get(), offset, whence); });
}

AtomicFile::AtomicFile(const std::string& path, const std::string& like) : target_(save_target(path)) {
  remove_abandoned(target_);
  struct stat status{};
  const fs::path model = ::stat(target_.c_str(), &status) == 0 ? target_ : fs::path(like);
  const bool has_model = ::stat(model.c_str(), &status) == 0;
  // The file starts as private, in case the file whose permissions it copies is private.
  for (int number = 0; !create(work_path(target_, std::to_string(number)), has_model ? 0600 : 0666);) ++number;
  if (has_model) copy_access(model, status, descriptor_->get());
}

void AtomicFile::remove_abandoned(const fs::path& target) {
  constexpr int kLongestGap = 8;
  for (int number = 0, gap = 0; gap < kLongestGap; ++number) {
    const fs::path path = work_path(target, std::to_string(number));
    gap = ::access(path.c_str(), F_OK) == 0 ? 0 : gap + 1;
    if (gap == 0) remove_if_abandoned(path, false);
  }
}

void AtomicFile::commit() {
  sync_if_possible(descriptor_->get());
  checked([&] { return ::rename(path_.c_str(), target_.c_str()); });
  path_.clear();
  // The rename has succeeded, so a failure to sync the folder is not an error.
  if (const int folder = ::open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); folder >= 0) {
    ::fsync(Descriptor(folder).get());
  }
}

SaveJournal::SaveJournal(const std::string& path, const std::function<void(const std::string&)>& recover) {
  const fs::path journal = work_path(save_target(path), "journal");
  const auto read_it = [&] {
    const InputFile file(journal);
    recover(file.read_text("the journal", 0, file.size()));
  };
  while (!create(journal, 0666)) {
    if (remove_if_abandoned(journal, true, read_it)) continue;
    fail("another save holds '{}', or has left it behind. If none is running, delete that file", journal.string());
  }
}

}  // namespace weft::detail
