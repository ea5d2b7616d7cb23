#include "io/npz.hpp"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <cerrno>

#include "io/npy.hpp"
#include "tensor/node.hpp"

namespace weft::detail {
namespace {

constexpr std::string_view kEnding = ".npy";
constexpr std::size_t kMaxPiece = 1 << 30;    // minizip counts in 32 bits
constexpr std::size_t kMaxNameBytes = 65535;  // and the format, for a name, in 16
constexpr std::size_t kMaxMembersWritten = 65535;
constexpr std::uint64_t kMaxDeflation = 1032;  // no deflated byte stands for more
constexpr unsigned long kEncrypted = 1U;
constexpr unsigned long kUtf8Name = 1U << 11;

struct Member {
  std::string name;
  unz_file_info64 info{};
  unz64_file_pos position{};
};

std::string name_of(const Member& member) {
  return member.name.substr(0, member.name.size() - (member.name.ends_with(kEnding) ? kEnding.size() : 0));
}

class Archive {
 public:
  explicit Archive(const std::string& path) : handle_(unzOpen64(path.c_str()), unzClose) {
    check(handle_ ? UNZ_OK : UNZ_BADZIPFILE);
  }

  std::vector<Member> members() const {
    unz_global_info64 all;
    check(unzGetGlobalInfo64(handle_.get(), &all));
    check_tensor_count(all.number_entry);
    std::vector<Member> found;
    std::string name(kMaxNameBytes + 1, '\0');
    // minizip reads an end record that is cut short as zeros.
    check(all.number_entry > 0 ? unzGoToFirstFile(handle_.get()) : UNZ_BADZIPFILE);
    while (found.size() < all.number_entry) {
      if (!found.empty()) check(unzGoToNextFile(handle_.get()));
      Member& member = found.emplace_back();
      check(unzGetCurrentFileInfo64(handle_.get(), &member.info, name.data(), name.size(), nullptr, 0, nullptr, 0));
      check(unzGetFilePos64(handle_.get(), &member.position));
      member.name = name.substr(0, member.info.size_filename);
    }
    return found;
  }

  void open(const Member& member) const {
    check(unzGoToFilePos64(handle_.get(), &member.position));
    check(unzOpenCurrentFile(handle_.get()));
  }

  void read(std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
      const int count = unzReadCurrentFile(handle_.get(), bytes.data(), std::min(bytes.size(), kMaxPiece));
      check(count > 0 ? UNZ_OK : UNZ_BADZIPFILE);
      bytes = bytes.subspan(count);
    }
  }

  /// If all of the member has been read, this checks its CRC.
  void close() const { check(unzCloseCurrentFile(handle_.get())); }

 private:
  static void check(int status) {
    if (status == UNZ_CRCERROR) fail("it is damaged: a checksum is wrong");
    if (status != UNZ_OK) fail("it is a zip archive, but is truncated or damaged");
  }

  std::unique_ptr<void, int (*)(unzFile)> handle_;
};

StoredTensor locate(const std::shared_ptr<const Archive>& archive, const Member& member) {
  const unz_file_info64& info = member.info;
  if (!member.name.ends_with(kEnding)) fail("it is not an .npy file");
  if ((info.flag & kEncrypted) != 0 || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
    fail("it is encrypted, or compressed otherwise than by deflation");
  }
  if (info.uncompressed_size > info.compressed_size * (info.compression_method == 0 ? 1 : kMaxDeflation)) {
    fail("it is damaged: it claims {} bytes, which {} cannot hold", info.uncompressed_size, info.compressed_size);
  }
  archive->open(member);
  std::uint64_t header_bytes = 0;
  StoredTensor stored = read_npy_header([&](std::string_view what, std::uint64_t count) {
    require_bytes(what, count, info.uncompressed_size - header_bytes);
    std::string text(count, '\0');
    archive->read(std::as_writable_bytes(std::span(text)));
    header_bytes += count;
    return text;
  });
  archive->close();
  require_bytes(to_string(stored.spec), bytes_of(stored.spec), info.uncompressed_size - header_bytes);

  stored.name = name_of(member);
  stored.read = [=](std::span<std::byte> elements) {
    std::vector<std::byte> header(header_bytes);
    archive->open(member);
    archive->read(header);
    archive->read(elements);
    archive->close();
  };
  return stored;
}

}  // namespace

Contents read_npz(const std::string& path, std::int64_t file_size) {
  const auto archive = std::make_shared<const Archive>(path);
  const std::vector<Member> members = archive->members();
  // Members that shared their bytes could claim any amount of memory.
  auto left = static_cast<std::uint64_t>(file_size);
  for (const Member& member : members) {
    if (member.name.ends_with("data.pkl")) refuse_pickle(path);
    require_bytes(describe_name(member.name), member.info.compressed_size, left);
    left -= member.info.compressed_size;
  }
  Contents contents;
  for (const Member& member : members) {
    try {
      if (!member.name.ends_with('/') && !member.name.starts_with("__MACOSX/"))
        contents.tensors.push_back(locate(archive, member));
    } catch (const Error& error) {
      contents.tensors.push_back(
          {.name = name_of(member),
           .refusal = fmt::format("its member {}: {}", describe_name(member.name), error.what())});
    }
  }
  check_distinct(contents.tensors, &StoredTensor::name);
  return contents;
}

void write_npz(AtomicFile& file, const NamedTensors& tensors, bool compress) {
  if (tensors.size() > kMaxMembersWritten) fail("Weft writes at most {} arrays to an .npz archive", kMaxMembersWritten);
  const auto check = [](int status) {
    if (status != ZIP_OK) fail("{}", std::generic_category().message(errno));
  };
  const auto close = [](zipFile zip) { return zipClose(zip, nullptr); };
  std::unique_ptr<void, decltype(close)> zip(zipOpen64(file.temporary().c_str(), APPEND_STATUS_CREATE));
  check(zip ? ZIP_OK : ZIP_ERRNO);
  const auto write = [&](std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += kMaxPiece) {
      check(zipWriteInFileInZip(zip.get(), bytes.data() + at, std::min(bytes.size() - at, kMaxPiece)));
    }
  };
  zip_fileinfo dated{};
  dated.tmz_date.tm_mday = 1;  // of January 1980, so that equal arrays give equal files
  for (const auto& [name, tensor] : tensors) {
    const std::string member = (name.empty() ? "arr_0" : name) + std::string(kEnding);
    if (member.size() > kMaxNameBytes || member.find('\0') != std::string::npos)
      fail("{} cannot name a member", describe_name(name));
    const std::string header = npy_header(tensor.spec());
    const Array values = host_values("io::save", tensor);
    check(zipOpenNewFileInZip4_64(zip.get(), member.c_str(), &dated, nullptr, 0, nullptr, 0, nullptr,
                                  compress ? Z_DEFLATED : 0, compress ? Z_DEFAULT_COMPRESSION : 0, 0, -MAX_WBITS,
                                  DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, nullptr, 0, 0, kUtf8Name, 1));
    write(std::as_bytes(std::span(header)));
    write({values.data(), static_cast<std::size_t>(values.bytes())});
    check(zipCloseFileInZip(zip.get()));
  }
  check(close(zip.release()));
}

}  // namespace weft::detail
