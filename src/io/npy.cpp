#include "io/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/array.hpp"
#include "core/fail.hpp"
#include "core/shapes.hpp"

namespace weft::detail {
namespace {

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
    accept("L");  // Python 2 wrote long integers with this suffix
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

StoredTensor read_npy_header(const NextBytes& next) {
  const auto number = [&](std::string_view what, int bytes) {
    std::uint64_t value = 0;
    next(what, bytes).copy(reinterpret_cast<char*>(&value), bytes);
    return value;
  };
  if (next("the start", kNpyMagic.size()) != kNpyMagic) fail("it is not an .npy file");
  const std::uint64_t major = number("the version", 1);
  const std::uint64_t minor = number("the version", 1);
  if (major < 1 || major > 3 || minor != 0) {
    fail("it has .npy version {}.{}, and Weft reads 1.0, 2.0 and 3.0", major, minor);
  }
  const std::uint64_t length = number("the header's length", major == 1 ? 2 : 4);
  if (length > kMaxHeaderBytes) fail("its header claims {} bytes, and the limit is {}", length, kMaxHeaderBytes);
  return parse_header(next("the header", length));
}

StoredTensor read_npy(const std::shared_ptr<const InputFile>& file) {
  std::int64_t offset = 0;
  StoredTensor stored = read_npy_header([&](std::string_view what, std::uint64_t count) {
    return file->read_text(what, std::exchange(offset, offset + static_cast<std::int64_t>(count)), count);
  });
  file->require(to_string(stored.spec), offset, bytes_of(stored.spec));
  stored.read = std::bind_front(&InputFile::read, file, offset);
  std::tie(stored.file, stored.offset) = std::pair{file, offset};
  return stored;
}

// Version 1.0 is the most widely read, and the header of any tensor fits it.
std::string npy_header(const Spec& spec) {
  constexpr std::int64_t kStart = kNpyMagic.size() + 4;  // after two bytes each of version and length
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(spec.dtype) == 1 ? '|' : '<', code_of(spec.dtype, &DTypeCodes::numpy),
                                   fmt::join(spec.shape, ", "), spec.shape.rank() == 1 ? "," : "");
  header.resize(round_up(kStart + std::ssize(header) + 1, kAlignment) - kStart, ' ');
  header.back() = '\n';
  const std::string numbers{'\1', '\0', static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return std::string(kNpyMagic) + numbers + header;
}

}  // namespace weft::detail
