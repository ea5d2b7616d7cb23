#pragma once

// Errors here give only the cause. The public functions add the file's name.

#include "platform/file.hpp"

namespace weft::detail {

/// A hidden temporary file beside a target. The process that creates it holds a lock on it, and removes it. If that
/// process is killed, the file stays without a lock, and so the next save can tell that it was abandoned.
class WorkFile {
 public:
  WorkFile(const WorkFile&) = delete;
  WorkFile& operator=(const WorkFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write_text(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void write_little_endian(std::uint64_t value, int bytes);
  /// As POSIX `lseek`.
  std::int64_t seek(std::int64_t offset, int whence);

 protected:
  WorkFile() = default;
  ~WorkFile();

  /// Makes the file. False if its name is taken.
  bool create(const std::filesystem::path& path, int mode);

  std::filesystem::path path_;  // empty if there is nothing to remove
  std::optional<Descriptor> descriptor_;
};

/// Writes a temporary file beside its target, which stays untouched until `commit`. It removes the temporary files that
/// killed processes have left for the same target.
class AtomicFile : public WorkFile {
 public:
  /// The file gets the owner and the permissions of the one at `path`, or else of the one at `like`.
  explicit AtomicFile(const std::string& path, const std::string& like = "");

  static void remove_abandoned(const std::filesystem::path& target);

  /// Syncs the content, renames it over the target, and syncs the rename.
  void commit();

 private:
  std::filesystem::path target_;
};

/// A lock on a path, which makes saves in other threads and processes wait. If the save is killed, the text written to
/// the journal stays on disk, so that the next save can clean up.
class SaveJournal : public WorkFile {
 public:
  /// `recover` gets the text of each killed save's journal.
  SaveJournal(const std::string& path, const std::function<void(const std::string&)>& recover);
};

}  // namespace weft::detail
