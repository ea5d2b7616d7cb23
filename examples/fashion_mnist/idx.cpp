// An idx file has two zero bytes, a byte for the dtype, a byte for the rank, each axis's size in four big-endian
// bytes, and then the elements.

#include "idx.hpp"

#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <weft/ops/creation.hpp>

namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::uint8_t kUnsignedByte = 0x08;

/// The whole content. zlib passes a plain file through, and checks a gzipped one once it reaches the end.
std::vector<std::uint8_t> read_content(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw weft::Error(std::generic_category().message(errno));

  std::vector<std::uint8_t> content;
  std::vector<std::uint8_t> chunk(1 << 20);
  while (const std::size_t count = gzfread(chunk.data(), 1, chunk.size(), file.get())) {
    content.insert(content.end(), chunk.data(), chunk.data() + count);
  }

  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw weft::Error(std::generic_category().message(errno));
  if (status == Z_BUF_ERROR) throw weft::Error("it is truncated: its compressed data ends early");
  if (status != Z_OK) throw weft::Error("its compressed data is damaged");
  return content;
}

/// Takes the next four bytes of the header from `rest`.
Bytes next_word(Bytes& rest) {
  if (rest.size() < 4) throw weft::Error("it is truncated inside its header");
  const Bytes word = rest.first(4);
  rest = rest.subspan(4);
  return word;
}

weft::Tensor parse(Bytes rest) {
  const Bytes magic = next_word(rest);
  if (magic[0] != 0 || magic[1] != 0 || magic[2] != kUnsignedByte) throw weft::Error("it is not an idx file of bytes");

  weft::Shape shape;
  double claimed = 1;  // cannot overflow, and is exact for anything that fits in memory
  for (int axis = 0; axis < magic[3]; ++axis) {
    std::int64_t size = 0;
    for (const std::uint8_t byte : next_word(rest)) size = size * 256 + byte;
    shape.push_back(size);
    claimed *= static_cast<double>(size);
  }
  if (const auto held = static_cast<double>(rest.size()); held != claimed) {
    throw weft::Error(std::string(held < claimed ? "it is truncated" : "it is too long") + ": it has " +
                      std::to_string(rest.size()) + " bytes for the shape " + to_string(shape));
  }
  return weft::tensor(rest, shape);
}

}  // namespace

weft::Tensor read_idx(const std::string& path) {
  try {
    return parse(read_content(path));
  } catch (const weft::Error& error) {
    throw weft::Error("cannot read '" + path + "': " + error.what());
  }
}
