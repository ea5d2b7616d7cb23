#include "io/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/array.hpp"
#include "core/shapes.hpp"
#include "io/json.hpp"

namespace weft::detail {
namespace {

constexpr int kLengthBytes = 8;
constexpr std::string_view kMetadata = "__metadata__";
constexpr int kMaxJsonDepth = 16;

void check_metadata_count(const io::Metadata& metadata) {
  constexpr std::size_t kMaxEntries = 250'000;
  if (metadata.size() > kMaxEntries) fail("its metadata has more entries than the limit of {}", kMaxEntries);
}

/// What the header says of one tensor, not yet checked.
struct HeaderEntry {
  std::string name{};
  std::optional<std::string> dtype{};
  std::optional<std::vector<std::uint64_t>> shape{};
  std::optional<std::vector<std::uint64_t>> offsets{};
};

/// Collects entries from the parser's events. A parsed document would lose their order, hide repeated names, and
/// take many times the header's size in memory.
class EntryCollector final : public nlohmann::json_sax<Json> {
 public:
  std::vector<HeaderEntry> entries;
  io::Metadata metadata;

  bool key(std::string& text) override {
    if (depth_ == 1) {
      ignoring_ = in_metadata_ = text == kMetadata;
      if (!in_metadata_) entries.push_back({.name = std::move(text)});
      check_tensor_count(entries.size());
    } else if (depth_ == 2) {
      field_ = std::move(text);
      ignoring_ = in_metadata_ || (field_ != "dtype" && field_ != "shape" && field_ != "data_offsets");
    }
    return true;
  }

  bool string(std::string& text) override {
    check(Kind::text);
    if (in_metadata_ && depth_ == 2) {
      metadata[field_] = std::move(text);
      check_metadata_count(metadata);
    } else if (!ignoring_) {
      entries.back().dtype = std::move(text);
    }
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    check(Kind::size);
    // Keep at most one size more than the largest rank, which is enough for a later check to refuse the list.
    if (!ignoring_ && std::ssize(*list()) <= kMaxRank) list()->push_back(value);
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    check(Kind::list);
    if (!ignoring_) list().emplace();
    return descend(1);
  }

  bool start_object(std::size_t /*size*/) override { return check(Kind::object) && descend(1); }
  bool end_object() override { return descend(-1); }
  bool end_array() override { return descend(-1); }
  bool null() override { return check(Kind::other); }
  bool boolean(bool /*value*/) override { return check(Kind::other); }
  bool number_integer(std::int64_t /*value*/) override { return check(Kind::other); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return check(Kind::other); }
  bool binary(binary_t& /*value*/) override { return check(Kind::other); }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail("its header is damaged: the JSON is not valid at character {}", position);
  }

 private:
  enum class Kind : std::uint8_t { object, list, text, size, other };

  /// Throws unless a value of this kind belongs at the present place.
  bool check(Kind kind) const {
    if (ignoring_) return true;
    if (depth_ < 2) {
      if (kind != Kind::object) fail("its header is damaged: it must be a JSON object with an object per tensor");
    } else if (field_ == "dtype") {
      if (kind != Kind::text) fail("the dtype of {} must be a string", describe_name(entries.back().name));
    } else if (kind != (depth_ == 2 ? Kind::list : Kind::size)) {
      fail("the {} of {} must be a list of whole numbers from 0 up", field_, describe_name(entries.back().name));
    }
    return true;
  }

  bool descend(int levels) {
    depth_ += levels;
    if (depth_ > kMaxJsonDepth) fail("its header nests deeper than the limit of {}", kMaxJsonDepth);
    return true;
  }

  std::optional<std::vector<std::uint64_t>>& list() {
    return field_ == "shape" ? entries.back().shape : entries.back().offsets;
  }

  int depth_ = 0;  // 1 among the names, 2 among a tensor's fields, 3 in a field's list
  std::string field_;
  bool in_metadata_ = false;
  bool ignoring_ = false;  // in the metadata or an unknown field
};

StoredTensor locate(const HeaderEntry& entry, const std::shared_ptr<const InputFile>& file, std::int64_t data_start) {
  const std::string name = describe_name(entry.name);
  if (!entry.dtype || !entry.shape || !entry.offsets) fail("{} lacks one of dtype, shape and data_offsets", name);

  const std::optional<DType> dtype = dtype_with_code(*entry.dtype, &DTypeCodes::safetensors);
  if (!dtype && entry.offsets->size() == 2 && entry.offsets->front() <= entry.offsets->back()) {
    file->require("the data to the end of " + name, data_start, entry.offsets->back());
    return {.name = entry.name,
            .refusal = fmt::format(
                "Weft does not support the dtype {} of {}; convert it before saving, for example to float32",
                entry.dtype->substr(0, 32), name)};
  }
  const Spec spec{checked_shape(name, *entry.shape), dtype.value_or(DType::u8)};

  const std::vector<std::uint64_t>& offsets = *entry.offsets;
  if (offsets.size() != 2 || offsets[1] < offsets[0] || std::cmp_not_equal(offsets[1] - offsets[0], bytes_of(spec))) {
    fail("{} is {}, which takes {} bytes, but its data_offsets are [{}]", name, spec, bytes_of(spec),
         fmt::join(offsets, ", "));
  }
  file->require("the data to the end of " + name, data_start, offsets[1]);
  return {.name = entry.name,
          .spec = spec,
          .read = std::bind_front(&InputFile::read, file, data_start + static_cast<std::int64_t>(offsets[0])),
          .file = file,
          .offset = data_start + static_cast<std::int64_t>(offsets[0])};
}

/// The positions in a list of `count` items, in the order of `key`.
std::vector<std::size_t> order_by(std::size_t count, auto key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(key(i), i); });
  return order;
}

/// Throws unless the tensors cover the data with no gap or overlap. So loading needs no more memory than the file's
/// size.
void check_coverage(const std::vector<HeaderEntry>& entries, std::uint64_t data_bytes) {
  const auto extent = [&](std::size_t i) { return std::pair(entries[i].offsets->front(), entries[i].offsets->back()); };
  std::uint64_t end = 0;
  for (const std::size_t i : order_by(entries.size(), extent)) {
    if (extent(i).first < end) fail("it is damaged: {} overlaps another tensor", describe_name(entries[i].name));
    if (extent(i).first > end) fail("it is damaged: there is a gap before {}", describe_name(entries[i].name));
    end = extent(i).second;
  }
  if (end != data_bytes) fail("it is damaged: its last {} bytes belong to no tensor", data_bytes - end);
}

std::string metadata_entry(const io::Metadata& metadata) {
  check_metadata_count(metadata);
  std::vector<std::string> pairs;
  for (const auto& [key, value] : metadata) pairs.push_back(json_string(key) + ':' + json_string(value));
  return fmt::format("\"{}\":{{{}}}", kMetadata, fmt::join(pairs, ","));
}

}  // namespace

bool looks_like_safetensors(std::string_view start) {
  const std::size_t brace = start.find_first_not_of(" \t\r\n", kLengthBytes);
  return brace != std::string_view::npos && start[brace] == '{';
}

Contents read_safetensors(const std::shared_ptr<const InputFile>& file) {
  const std::uint64_t length = file->read_little_endian("the header's length", 0, kLengthBytes);
  file->require("the header", kLengthBytes, length);
  check_header_length(length);
  EntryCollector collector;
  Json::sax_parse(file->read_text("the header", kLengthBytes, length), &collector);

  const std::int64_t data_start = kLengthBytes + static_cast<std::int64_t>(length);
  Contents contents{.metadata = std::move(collector.metadata)};
  for (const HeaderEntry& entry : collector.entries) contents.tensors.push_back(locate(entry, file, data_start));
  check_distinct(collector.entries, &HeaderEntry::name);
  check_coverage(collector.entries, file->size() - data_start);
  return contents;
}

void write_safetensors(AtomicFile& file, const NamedTensors& tensors, const io::Metadata& metadata) {
  // The header keeps the tree's order. The data has the widest dtypes first, which aligns every tensor for readers
  // that map the file.
  const auto data_order = order_by(tensors.size(), [&](std::size_t i) { return -size_of(tensors[i].second.dtype()); });
  std::vector<std::string> entries(tensors.size());
  std::int64_t offset = 0;
  for (const std::size_t i : data_order) {
    if (tensors[i].first == kMetadata) fail("the format reserves the name '{}'", kMetadata);
    const Spec& spec = tensors[i].second.spec();
    const std::int64_t end = offset + bytes_of(spec);
    entries[i] =
        fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", json_string(tensors[i].first),
                    code_of(spec.dtype, &DTypeCodes::safetensors), fmt::join(spec.shape, ","), offset, end);
    offset = end;
  }
  if (!metadata.empty()) entries.insert(entries.begin(), metadata_entry(metadata));
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  header.resize(round_up(std::ssize(header), kLengthBytes), ' ');
  check_header_length(header.size());

  file.write_little_endian(header.size(), kLengthBytes);
  file.write_text(header);
  for (const std::size_t i : data_order) write_tensor(file, tensors[i].second);
}

}  // namespace weft::detail
