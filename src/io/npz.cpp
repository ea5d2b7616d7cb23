#include "io/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <list>

#include "io/json.hpp"
#include "io/npy.hpp"
#include "tensor/node.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr std::size_t kMaxNameBytes = 65535;   // zip stores the length of a name or a comment in 16 bits
constexpr std::uint64_t kMaxDeflation = 1032;  // deflate's largest compression ratio
constexpr std::size_t kEmptyZipBytes = 22;

using ZipArchive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

[[noreturn]] void fail_to_read(int code) {
  if (code == ZIP_ER_CRC) fail("it is damaged: a checksum is wrong");
  fail("it is a zip archive, but is truncated or damaged");
}

/// Reads one member from its start.
class MemberReader {
 public:
  MemberReader(zip_t* archive, zip_uint64_t index) : file_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (file_ == nullptr) fail_to_read(ZIP_ER_INCONS);
  }

  void read(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const std::size_t count = read_some(bytes);
      if (count == 0) fail_to_read(ZIP_ER_EOF);
      bytes = bytes.subspan(count);
    }
  }

  /// If the member ends here, this checks its CRC.
  void finish() {
    std::byte next{};
    read_some({&next, 1});
  }

 private:
  std::size_t read_some(std::span<std::byte> bytes) {
    constexpr std::size_t kMaxPiece = 1 << 30;
    const zip_int64_t count = zip_fread(file_.get(), bytes.data(), std::min(bytes.size(), kMaxPiece));
    if (count < 0) fail_to_read(zip_error_code_zip(zip_file_get_error(file_.get())));
    return count;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

std::string name_of(const zip_stat_t& member) {
  const std::string_view name = member.name;
  return std::string(name.substr(0, name.size() - (name.ends_with(kEnding) ? kEnding.size() : 0)));
}

StoredTensor locate(const std::shared_ptr<zip_t>& archive, const zip_stat_t& member) {
  if (!std::string_view(member.name).ends_with(kEnding)) fail("it is not an .npy file");
  const bool is_stored = member.comp_method == ZIP_CM_STORE;
  if (member.encryption_method != ZIP_EM_NONE || (!is_stored && member.comp_method != ZIP_CM_DEFLATE)) {
    fail("it is encrypted, or compressed otherwise than by deflation");
  }
  if (member.size > member.comp_size * (is_stored ? 1 : kMaxDeflation)) {
    fail("it is damaged: it claims {} bytes, which {} cannot hold", member.size, member.comp_size);
  }
  MemberReader start(archive.get(), member.index);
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
  stored.read = [archive, index = member.index, header_bytes](std::span<std::byte> elements) {
    std::vector<std::byte> header(header_bytes);
    MemberReader reader(archive.get(), index);
    reader.read(header);
    reader.read(elements);
    reader.finish();
  };
  return stored;
}

/// Weft keeps its notes in the archive's comment. Another program's comment is ignored.
io::Metadata read_notes(zip_t* archive) {
  const char* comment = zip_get_archive_comment(archive, nullptr, ZIP_FL_ENC_RAW);
  io::Metadata notes;
  if (comment == nullptr || !std::string_view(comment).starts_with(R"({"weft.)")) return notes;
  const Json entries = parse_json("its comment", comment);
  for (const auto& [key, value] : entries.items()) {
    if (value.is_string()) notes[key] = value.get<std::string>();
  }
  return notes;
}

/// Makes libzip write to an AtomicFile, and not to a temporary file of its own.
struct ZipSink {
  AtomicFile& file;
  std::exception_ptr failure{};

  static zip_int64_t call(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& sink = *static_cast<ZipSink*>(self);
    try {
      return sink.obey(command, data, size);
    } catch (...) {
      sink.failure = std::current_exception();
      return -1;
    }
  }

  zip_int64_t obey(zip_source_cmd_t command, void* data, zip_uint64_t size) const {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const std::byte*>(data), size});
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE: return file.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        file.seek(to.offset, to.whence);
        return 0;
      }
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_WRITE, .sys_err = 0, .str = nullptr};
        return zip_error_to_data(&error, data, size);
      }
      default: return 0;
    }
  }
};

}  // namespace

Contents read_npz(const std::string& path, std::int64_t file_size) {
  int code = 0;
  const std::shared_ptr<zip_t> archive = ZipArchive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive == nullptr) fail_to_read(code);
  const zip_int64_t count = zip_get_num_entries(archive.get(), 0);
  check_tensor_count(count);

  std::vector<zip_stat_t> members(count);
  // The members' sizes must add up to at most the file's. Overlapping members could claim any amount of memory.
  auto left = static_cast<std::uint64_t>(file_size);
  for (zip_uint64_t index = 0; index < members.size(); ++index) {
    zip_stat_t& member = members[index];
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &member) != 0) fail_to_read(ZIP_ER_INCONS);
    if (std::string_view(member.name).ends_with("data.pkl")) refuse_pickle(path);
    require_bytes(describe_name(member.name), member.comp_size, left);
    left -= member.comp_size;
  }
  Contents contents{.metadata = read_notes(archive.get())};
  for (const zip_stat_t& member : members) {
    const std::string_view name = member.name;
    try {
      if (!name.ends_with('/') && !name.starts_with("__MACOSX/")) contents.tensors.push_back(locate(archive, member));
    } catch (const Error& error) {
      contents.tensors.push_back(
          {.name = name_of(member), .refusal = fmt::format("its member {}: {}", describe_name(name), error.what())});
    }
  }
  check_distinct(contents.tensors, &StoredTensor::name);
  return contents;
}

void write_npz(AtomicFile& file, const NamedTensors& tensors, bool compress, const io::Metadata& notes) {
  // libzip writes no archive without members.
  if (tensors.empty())
    return file.write_text(std::string(kEmptyZipMagic).append(kEmptyZipBytes - kEmptyZipMagic.size(), '\0'));

  ZipSink sink{file};
  std::list<std::pair<std::string, Array>> parts;  // libzip reads these only when the archive is closed
  ZipArchive archive(zip_open_from_source(zip_source_function_create(ZipSink::call, &sink, nullptr),
                                          ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                     zip_discard);
  if (archive == nullptr) throw std::bad_alloc();
  const auto check = [&](zip_int64_t result) {
    if (sink.failure) std::rethrow_exception(sink.failure);
    if (result < 0) fail("{}", zip_strerror(archive.get()));
    return result;
  };
  for (const auto& [name, tensor] : tensors) {
    const std::string member = (name.empty() ? "arr_0" : name) + std::string(kEnding);
    if (member.size() > kMaxNameBytes || member.find('\0') != std::string::npos)
      fail("{} cannot name a member", describe_name(name));
    auto& [header, values] = parts.emplace_back(npy_header(tensor.spec()), host_values("io::save", tensor));
    const std::array<zip_buffer_fragment_t, 2> pieces{
        {{reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
         {reinterpret_cast<zip_uint8_t*>(values.data()), static_cast<zip_uint64_t>(values.bytes())}}};
    std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> source(
        zip_source_buffer_fragment(archive.get(), pieces.data(), pieces.size(), 0), zip_source_free);
    const zip_int64_t index = check(zip_file_add(archive.get(), member.c_str(), source.get(), ZIP_FL_ENC_UTF_8));
    std::ignore = source.release();
    constexpr int kZlibsUsualLevel = 6;
    check(zip_set_file_compression(archive.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, kZlibsUsualLevel));
    constexpr int kFirstOfJanuary1980 = 1 << 5 | 1;  // so that equal arrays give equal files
    check(zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0));
  }
  if (!notes.empty()) {
    const std::string comment = Json(notes).dump(-1, ' ', true, Json::error_handler_t::replace);
    if (comment.size() > kMaxNameBytes) fail("an .npz archive cannot describe so many optimisers; use .safetensors");
    check(zip_set_archive_comment(archive.get(), comment.data(), comment.size()));
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();
}

}  // namespace weft::detail
