#include "io/npz.hpp"

#include <algorithm>

#include "io/json.hpp"
#include "io/npy.hpp"
#include "platform/zip_reader.hpp"
#include "platform/zip_writer.hpp"
#include "tensor/node.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr std::string_view kMacFolder = "__MACOSX/";  // macOS adds it to an archive
constexpr std::string_view kUnnamed = "arr_0";
constexpr std::uint64_t kMaxDeflation = 1032;  // deflate's largest compression ratio

std::string name_of(const zip::Member& member) {
  return member.name.substr(0, member.name.size() - (member.name.ends_with(kEnding) ? kEnding.size() : 0));
}

StoredTensor locate(const std::shared_ptr<const InputFile>& file, const zip::Member& member) {
  if (!member.name.ends_with(kEnding)) fail("it is not an .npy file");
  const bool is_stored = member.method == zip::kStored;
  if (member.is_encrypted || (!is_stored && member.method != zip::kDeflated)) {
    fail("it is encrypted, or compressed otherwise than by deflation");
  }
  if (member.size > member.stored_size * (is_stored ? 1 : kMaxDeflation)) {
    fail("it is damaged: it claims {} bytes, which {} cannot hold", member.size, member.stored_size);
  }
  zip::MemberReader start(*file, member);
  std::uint64_t header_bytes = 0;
  StoredTensor stored = read_npy_header([&](std::string_view what, std::uint64_t count) {
    require_bytes(what, count, member.size - header_bytes);
    std::string text(count, '\0');
    start.read(std::as_writable_bytes(std::span(text)));
    header_bytes += count;
    return text;
  });
  require_bytes(to_string(stored.spec), bytes_of(stored.spec), member.size - header_bytes);

  stored.name = name_of(member);
  stored.read = [file, member, header_bytes](std::span<std::byte> elements) {
    std::vector<std::byte> header(header_bytes);
    zip::MemberReader reader(*file, member);
    reader.read(header);
    reader.read(elements);
    reader.finish();
  };
  return stored;
}

/// Weft keeps its notes in the archive's comment. Another program's comment is ignored.
io::Metadata read_notes(const std::string& comment) {
  io::Metadata notes;
  if (!comment.starts_with(R"({"weft.)")) return notes;
  const Json entries = parse_json("its comment", comment);
  for (const auto& [key, value] : entries.items()) {
    if (value.is_string()) notes[key] = value.get<std::string>();
  }
  return notes;
}

}  // namespace

Contents read_npz(const std::string& path, const std::shared_ptr<const InputFile>& file) {
  const auto [members, comment] = zip::read_directory(*file, check_tensor_count);
  // The members' sizes must add up to at most the file's. Overlapping members could claim any amount of memory.
  auto left = static_cast<std::uint64_t>(file->size());
  for (const zip::Member& member : members) {
    if (member.name.ends_with("data.pkl")) refuse_pickle(path);
    require_bytes(describe_name(member.name), member.stored_size, left);
    left -= member.stored_size;
  }
  Contents contents{.metadata = read_notes(comment)};
  for (const zip::Member& member : members) {
    const std::string_view name = member.name;
    try {
      if (!name.ends_with('/') && !name.starts_with(kMacFolder)) contents.tensors.push_back(locate(file, member));
    } catch (const Error& error) {
      contents.tensors.push_back(
          {.name = name_of(member), .refusal = fmt::format("its member {}: {}", describe_name(name), error.what())});
    }
  }
  check_distinct(contents.tensors, &StoredTensor::name);
  return contents;
}

void write_npz(AtomicFile& file, const NamedTensors& tensors, bool compress, const io::Metadata& notes) {
  zip::Writer archive(file);
  for (const auto& [name, tensor] : tensors) {
    const std::string member = std::string(name.empty() ? kUnnamed : name) + std::string(kEnding);
    json_string(name);  // refuses what is not UTF-8
    const bool is_taken = name.empty() && std::ranges::count(tensors, kUnnamed, &NamedTensors::value_type::first) > 0;
    if (member.size() > zip::kMost16Bits || member.find('\0') != std::string::npos || member.starts_with(kMacFolder) ||
        is_taken) {
      fail("{} cannot name a member", describe_name(name));
    }
    const std::string header = npy_header(tensor.spec());
    const Array values = host_values("io::save", tensor);
    const std::array<zip::Writer::Bytes, 2> parts{std::as_bytes(std::span(header)),
                                                  {values.data(), static_cast<std::size_t>(values.bytes())}};
    archive.add(member, parts, compress);
  }
  const std::string comment = notes.empty() ? "" : Json(notes).dump(-1, ' ', true, Json::error_handler_t::replace);
  if (comment.size() > zip::kMost16Bits) fail("an .npz archive cannot describe so many optimisers; use .safetensors");
  archive.finish(comment);
}

}  // namespace weft::detail
