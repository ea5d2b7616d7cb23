#include "io/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/fail.hpp"
#include "core/shape_rules.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t kVersionOffset = kNpyMagic.size();
constexpr std::int64_t kLengthOffset = kVersionOffset + 2;
constexpr std::int64_t kAlignment = 64;
constexpr std::uint64_t kMaxHeaderBytes = 1'000'000;

/// Reads the few Python literals that a header is made of.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : text_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest().starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_space();
    if (!rest().empty()) fail_expecting("the end");
  }

  /// Calls `read_item` for each item between two brackets. A comma may follow the last.
  void sequence(std::string_view open, std::string_view close, auto read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    if (!accept("'") && !accept("\"")) fail_expecting("a string");
    const std::size_t length = rest().find(text_[at_ - 1]);
    if (length == std::string_view::npos) fail_expecting("a string that ends");
    const std::string_view content = rest().substr(0, length);
    at_ += length + 1;
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    fail_expecting("True or False");
  }

  std::uint64_t size() {
    skip_space();
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) fail_expecting("a size");
    at_ = static_cast<std::size_t>(end - text_.data());
    accept("L");  // Python 2 wrote its long integers so
    return value;
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }
  [[noreturn]] void fail_expecting(std::string_view what) const {
    fail("its header is damaged: expected {} at character {}", what, at_);
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

DType parse_dtype(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) fail("it holds pickled Python objects, which Weft never reads; save a numeric array");
  const std::optional<DType> dtype = dtype_with_code(code, &DTypeCodes::numpy);
  if (!dtype) {
    fail("Weft does not support its dtype '{}'; convert the array with astype before saving it", descr.substr(0, 32));
  }
  return *dtype;
}

StoredTensor parse_header(std::string_view text) {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::uint64_t>> sizes;

  LiteralReader reader(text);
  reader.sequence("{", "}", [&] {
    const std::string_view key = reader.string();
    reader.expect(":");
    if (key == "descr") {
      if (reader.accept("[")) fail("Weft does not support structured dtypes; save each field as its own array");
      descr = reader.string();
    } else if (key == "fortran_order") {
      fortran_order = reader.boolean();
    } else if (key == "shape") {
      sizes.emplace();
      reader.sequence("(", ")", [&] { sizes->push_back(reader.size()); });
    } else {
      fail("its header has the unknown key '{}'", key.substr(0, 32));
    }
  });
  reader.expect_end();
  if (!descr || !fortran_order || !sizes) fail("its header lacks one of 'descr', 'fortran_order' and 'shape'");

  return {.spec = {checked_shape("the array", *sizes), parse_dtype(*descr)},
          .big_endian = descr->starts_with('>'),
          .fortran_order = *fortran_order};
}

}  // namespace

StoredTensor read_npy_header(const InputFile& file) {
  const std::uint64_t major = file.read_little_endian("the version", kVersionOffset, 1);
  const std::uint64_t minor = file.read_little_endian("the version", kVersionOffset + 1, 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail("it has .npy version {}.{}, and Weft reads 1.0, 2.0 and 3.0", major, minor);
  }

  const int length_bytes = major == 1 ? 2 : 4;
  const std::int64_t start = kLengthOffset + length_bytes;
  const std::uint64_t length = file.read_little_endian("the header's length", kLengthOffset, length_bytes);
  if (length > kMaxHeaderBytes) fail("its header claims {} bytes, and the limit is {}", length, kMaxHeaderBytes);

  StoredTensor stored = parse_header(file.read_text("the header", start, length));
  stored.offset = start + static_cast<std::int64_t>(length);
  file.require(to_string(stored.spec), stored.offset, bytes_of(stored.spec));
  return stored;
}

// Version 1.0 is the most widely read, and the header of any tensor fits it.
void write_npy(AtomicFile& file, const Tensor& array) {
  constexpr int kLengthBytes = 2;
  constexpr std::int64_t kStart = kLengthOffset + kLengthBytes;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(array.dtype()) == 1 ? '|' : '<', code_of(array.dtype(), &DTypeCodes::numpy),
                                   fmt::join(array.shape(), ", "), array.rank() == 1 ? "," : "");
  header.resize(round_up(kStart + std::ssize(header) + 1, kAlignment) - kStart, ' ');
  header.back() = '\n';

  file.write_text(kNpyMagic);
  file.write_text({"\1\0", 2});
  file.write_little_endian(header.size(), kLengthBytes);
  file.write_text(header);
  write_tensor(file, array);
}

}  // namespace weft::detail
