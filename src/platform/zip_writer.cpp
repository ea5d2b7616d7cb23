#include "platform/zip_writer.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <memory>

namespace weft::detail::zip {

namespace {

constexpr int kVersionWithWideFields = 45;

struct Field {
  std::uint64_t value;
  int bytes;
};

std::string record(std::initializer_list<Field> fields) {
  std::string text;
  for (const auto& [value, bytes] : fields) {
    for (int byte = 0; byte < bytes; ++byte) text += static_cast<char>(value >> (8 * byte));
  }
  return text;
}

/// It does not depend on the stored size, which is a little larger than the size at worst.
bool needs_wide_fields(const Member& member) { return std::max(member.size, member.offset) >= 0xF0000000; }

/// The fields that a local header and an entry of the directory share, up to the length of the extra field.
std::string description(const Member& member, std::string_view extra) {
  constexpr int kVersionWithDeflation = 20;
  constexpr int kNameIsUtf8 = 1 << 11;
  constexpr int kFirstOfJanuary1980 = 1 << 5 | 1;
  const bool is_wide = needs_wide_fields(member);
  return record({{static_cast<std::uint64_t>(is_wide ? kVersionWithWideFields : kVersionWithDeflation), 2},
                 {kNameIsUtf8, 2},
                 {member.method, 2},
                 {0, 2},  // the time
                 {kFirstOfJanuary1980, 2},
                 {member.crc, 4},
                 {is_wide ? kSeeWideField : member.stored_size, 4},
                 {is_wide ? kSeeWideField : member.size, 4},
                 {member.name.size(), 2},
                 {extra.size(), 2}});
}

std::string local_header(const Member& member) {
  const std::string extra =
      needs_wide_fields(member) ? record({{kWideFields, 2}, {16, 2}, {member.size, 8}, {member.stored_size, 8}}) : "";
  return record({{kLocalHeader, 4}}) + description(member, extra) + member.name + extra;
}

std::string directory_entry(const Member& member) {
  constexpr int kMadeOnUnix = 3 << 8;
  constexpr std::uint64_t kPlainFile = 0100644U << 16;
  const bool is_wide = needs_wide_fields(member);
  const std::string extra =
      is_wide ? record({{kWideFields, 2}, {24, 2}, {member.size, 8}, {member.stored_size, 8}, {member.offset, 8}}) : "";
  // The zeros are the length of a comment, the disk and the internal attributes.
  return record({{kDirectoryEntry, 4}, {kMadeOnUnix | kVersionWithWideFields, 2}}) + description(member, extra) +
         record({{0, 6}, {kPlainFile, 4}, {is_wide ? kSeeWideField : member.offset, 4}}) + member.name + extra;
}

}  // namespace

std::uint64_t Writer::position() const { return file_.seek(0, SEEK_CUR); }

void Writer::add(const std::string& name, std::span<const Bytes> parts, bool deflates) {
  Member& member =
      members_.emplace_back(Member{.name = name, .method = deflates ? kDeflated : kStored, .offset = position()});
  for (const Bytes part : parts) {
    member.size += part.size();
    if (!part.empty()) member.crc = crc32_z(member.crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  member.stored_size = member.size;
  file_.write_text(local_header(member));
  if (!deflates) {
    for (const Bytes part : parts) file_.write(part);
    return;
  }
  const std::uint64_t start = position();
  write_deflated(parts);
  member.stored_size = position() - start;
  file_.seek(static_cast<std::int64_t>(member.offset), SEEK_SET);
  file_.write_text(local_header(member));
  file_.seek(0, SEEK_END);
}

void Writer::write_deflated(std::span<const Bytes> parts) {
  constexpr int kUsualMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, kUsualMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, &deflateEnd);
  std::vector<std::byte> deflated(1 << 16);
  const auto feed = [&](Bytes bytes, int flush) {
    stream.next_in = const_cast<Bytef*>(reinterpret_cast<const Bytef*>(bytes.data()));  // which zlib only reads
    stream.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(deflated.data());
      stream.avail_out = static_cast<uInt>(deflated.size());
      deflate(&stream, flush);
      file_.write(std::span(deflated).first(deflated.size() - stream.avail_out));
    } while (stream.avail_out == 0);
  };
  constexpr std::size_t kMostAtOnce = 1 << 30;
  for (const Bytes part : parts) {
    for (std::size_t done = 0; done < part.size(); done += kMostAtOnce)
      feed(part.subspan(done, std::min(kMostAtOnce, part.size() - done)), Z_NO_FLUSH);
  }
  feed({}, Z_FINISH);
}

void Writer::finish(std::string_view comment) {
  const std::uint64_t offset = position();
  std::string text;
  for (const Member& member : members_) text += directory_entry(member);
  const std::uint64_t bytes = text.size();
  const std::uint64_t count = members_.size();
  // The zeros are the numbers of disks.
  if (count >= kMost16Bits || offset + bytes >= kSeeWideField) {
    text += record({{kWideEnd, 4},
                    {44, 8},
                    {kVersionWithWideFields, 2},
                    {kVersionWithWideFields, 2},
                    {0, 8},
                    {count, 8},
                    {count, 8},
                    {bytes, 8},
                    {offset, 8}});
    text += record({{kWideEndLocator, 4}, {0, 4}, {offset + bytes, 8}, {1, 4}});
  }
  const std::uint64_t narrow_count = std::min<std::uint64_t>(count, kMost16Bits);
  text += record({{kEnd, 4},
                  {0, 4},
                  {narrow_count, 2},
                  {narrow_count, 2},
                  {std::min(bytes, kSeeWideField), 4},
                  {std::min(offset, kSeeWideField), 4},
                  {comment.size(), 2}});
  file_.write_text(text.append(comment));
}

}  // namespace weft::detail::zip
