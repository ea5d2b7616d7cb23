#include "platform/zip_reader.hpp"

#include <algorithm>

#include "platform/fail.hpp"

namespace weft::detail::zip {

namespace {

constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kWideEndBytes = 56;
constexpr std::size_t kWideEndLocatorBytes = 20;
constexpr std::size_t kLocalHeaderBytes = 30;

[[noreturn]] void refuse_archive() { fail("it is a zip archive, but is truncated or damaged"); }

std::string bytes_at(const InputFile& file, std::uint64_t offset, std::uint64_t count) {
  const auto size = static_cast<std::uint64_t>(file.size());
  if (offset > size || count > size - offset) refuse_archive();
  return file.read_text("a zip record", static_cast<std::int64_t>(offset), count);
}

/// Takes the fields of a record in turn.
struct Fields {
  std::string_view rest;

  std::string_view text(std::uint64_t count) {
    if (count > rest.size()) refuse_archive();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  std::uint64_t number(int bytes) {
    std::uint64_t value = 0;
    int shift = -8;
    for (const char byte : text(bytes)) value |= std::uint64_t{static_cast<unsigned char>(byte)} << (shift += 8);
    return value;
  }
  /// Checks the signature, and passes over the `skipped` bytes after it.
  void begin(std::uint32_t signature, int skipped) {
    if (number(4) != signature) refuse_archive();
    text(skipped);
  }
};

Member read_entry(Fields& entry) {
  entry.begin(kDirectoryEntry, 4);  // two versions
  Member member;
  member.is_encrypted = (entry.number(2) & 1) != 0;
  member.method = static_cast<std::uint16_t>(entry.number(2));
  entry.text(4);  // the time and the date
  member.crc = static_cast<std::uint32_t>(entry.number(4));
  member.stored_size = entry.number(4);
  member.size = entry.number(4);
  const std::uint64_t name_bytes = entry.number(2);
  const std::uint64_t extra_bytes = entry.number(2);
  const std::uint64_t comment_bytes = entry.number(2);
  entry.text(8);  // the disk and the attributes
  member.offset = entry.number(4);
  member.name = entry.text(name_bytes);
  for (Fields extra{entry.text(extra_bytes)}; extra.rest.size() >= 4;) {
    const bool is_wide = extra.number(2) == kWideFields;
    Fields values{extra.text(extra.number(2))};
    for (std::uint64_t* field : {&member.size, &member.stored_size, &member.offset}) {
      if (is_wide && *field == kSeeWideField) *field = values.number(8);
    }
  }
  entry.text(comment_bytes);
  return member;
}

}  // namespace

Directory read_directory(const InputFile& file, void (*check_count)(std::size_t)) {
  // Only a comment follows the last record.
  const auto size = static_cast<std::uint64_t>(file.size());
  const std::uint64_t tail_bytes = std::min<std::uint64_t>(size, kWideEndLocatorBytes + kEndBytes + kMost16Bits);
  const std::string tail = bytes_at(file, size - tail_bytes, tail_bytes);
  const std::size_t found = tail.size() < kEndBytes ? std::string::npos : tail.rfind("PK\5\6", tail.size() - kEndBytes);
  if (found == std::string::npos) refuse_archive();

  Fields end{std::string_view(tail).substr(found)};
  end.begin(kEnd, 6);  // the disks
  std::uint64_t count = end.number(2);
  std::uint64_t bytes = end.number(4);
  std::uint64_t offset = end.number(4);
  Directory directory{{}, std::string(end.text(end.number(2)))};
  if (Fields locator{std::string_view(tail).substr(found - std::min(found, kWideEndLocatorBytes))};
      locator.number(4) == kWideEndLocator) {
    locator.text(4);  // the disk
    const std::string record = bytes_at(file, locator.number(8), kWideEndBytes);
    Fields wide{record};
    wide.begin(kWideEnd, 28);  // its size, two versions and the disks
    for (std::uint64_t* field : {&count, &bytes, &offset}) *field = wide.number(8);
  }
  check_count(count);
  const std::string text = bytes_at(file, offset, bytes);
  for (Fields entries{text}; !entries.rest.empty();) {
    directory.members.push_back(read_entry(entries));
    check_count(directory.members.size());
  }
  // Some writers let the count wrap round.
  if ((directory.members.size() & kMost16Bits) != (count & kMost16Bits)) refuse_archive();
  return directory;
}

MemberReader::MemberReader(const InputFile& file, const Member& member) : file_(file), member_(member) {
  const std::string record = bytes_at(file, member.offset, kLocalHeaderBytes);
  Fields header{record};
  header.begin(kLocalHeader, 22);  // what the directory says too
  position_ = member.offset + kLocalHeaderBytes + header.number(2) + header.number(2);
  end_ = position_ + member.stored_size;
  if (end_ < position_ || end_ > static_cast<std::uint64_t>(file.size())) refuse_archive();
  if (member.method == kDeflated && inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

void MemberReader::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  member_.method == kDeflated ? read_deflated(bytes) : read_stored(bytes);
  crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  given_ += bytes.size();
}

void MemberReader::finish() {
  while (given_ < member_.size) {
    std::vector<std::byte> rest(std::min<std::uint64_t>(member_.size - given_, 1 << 16));
    read(rest);
  }
  if (crc_ != member_.crc) fail("it is damaged: a checksum is wrong");
}

void MemberReader::read_stored(std::span<std::byte> bytes) {
  if (bytes.size() > end_ - position_) refuse_archive();
  file_.read(static_cast<std::int64_t>(position_), bytes);
  position_ += bytes.size();
}

void MemberReader::read_deflated(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    if (stream_.avail_in == 0) {
      deflated_.resize(std::min<std::uint64_t>(end_ - position_, 1 << 16));
      read_stored(deflated_);
      stream_.next_in = reinterpret_cast<Bytef*>(deflated_.data());
      stream_.avail_in = static_cast<uInt>(deflated_.size());
    }
    const auto wanted = static_cast<uInt>(std::min<std::size_t>(bytes.size(), 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = wanted;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    bytes = bytes.subspan(wanted - stream_.avail_out);
    if (status != Z_OK && (status != Z_STREAM_END || !bytes.empty())) refuse_archive();
  }
}

}  // namespace weft::detail::zip
