// docs/guides/checkpoints.md describes the format.

#include <fmt/format.h>

#include <charconv>

#include "io/checksum.hpp"
#include "io/contents.hpp"
#include "io/endings.hpp"
#include "io/json.hpp"
#include "io/safetensors.hpp"
#include "tensor/node.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/split.hpp"

namespace weft::detail {
namespace {

constexpr const char* kVersionKey = "weft.checkpoint";
constexpr const char* kTreeKey = "weft.tree";
constexpr const char* kChecksumKey = "weft.crc32";
constexpr const char* kHeaderChecksumKey = "weft.header_crc32";
constexpr std::int64_t kVersion = 1;

io::Metadata checksums(const NamedTensors& tensors, std::string_view manifest) {
  Checksum elements;
  for (const auto& [name, tensor] : tensors) elements.add(tensor);
  Checksum header;
  header.add(elements.text());
  header.add(manifest);
  for (const auto& [name, tensor] : tensors) {
    header.add(
        fmt::format("{}[{}]", code_of(tensor.dtype(), &DTypeCodes::safetensors), fmt::join(tensor.shape(), ",")));
  }
  return {{kChecksumKey, elements.text()}, {kHeaderChecksumKey, header.text()}};
}

/// A tensor, a plain value or an empty branch of the Tree, as the manifest lists it.
struct Entry {
  std::string path;
  std::string kind;
  std::string text{};
};

Entry entry_for(const std::string& path, const Tree::Value& value) {
  constexpr std::array kKinds{"bool", "int", "float", "text"};
  return {path, kKinds[value.index()], std::visit([](const auto& plain) { return fmt::format("{}", plain); }, value)};
}

template <class T>
T parse_number(std::string_view what, std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    fail("it is damaged: {} is {}, which is no number", what, describe_name(text));
  return number;
}

void write_checkpoint(const std::string& path, const Tree& tree) {
  check_checkpoint_name(path);
  NamedTensors tensors;
  std::map<std::uint64_t, std::string> first_paths;  // the first path of each group of tied tensors
  std::vector<std::string> lines;
  const auto describe = [&](const std::string& name, const Tree& end) -> Entry {
    if (!end.is_tensor()) return end.is_value() ? entry_for(name, end.value("")) : Entry{name, "empty"};
    const Tensor leaf = end.at("");
    const auto [first, is_first] = first_paths.emplace(tie_of(leaf), name);
    if (tie_of(leaf) != 0 && !is_first) return {name, "tied", first->second};
    const bool is_split = leaf.defined() && leaf.dtype() == DType::c128;
    tensors.emplace_back(name, is_split ? stack({real(leaf), imag(leaf)}, -1) : leaf);
    return {name, is_split ? "complex128" : "tensor"};
  };
  for_each_end(tree, "", [&](const std::string& name, const Tree& end) {
    check_path(name);
    const Entry entry = describe(name, end);
    lines.push_back(fmt::format(R"([{},"{}",{}])", json_string(entry.path), entry.kind, json_string(entry.text)));
  });
  const std::string manifest = fmt::format("[{}]", fmt::join(lines, ","));
  check_json_size("the tree", manifest);
  check_savable(tensors);

  io::Metadata metadata = checksums(tensors, manifest);
  metadata.insert({{kVersionKey, std::to_string(kVersion)}, {kTreeKey, manifest}});
  AtomicFile file(path);
  write_safetensors(file, tensors, metadata);
  file.commit();
}

std::vector<Entry> read_manifest(const io::Metadata& metadata) {
  if (!metadata.contains(kVersionKey) || !metadata.contains(kTreeKey)) fail("it is not a checkpoint; use io::load");
  const auto version = parse_number<std::int64_t>("its version", metadata.at(kVersionKey));
  if (version != kVersion) fail("it is a checkpoint of version {}, and this Weft reads version {}", version, kVersion);
  const Json list = parse_json("its tree", metadata.at(kTreeKey));
  const auto is_entry = [](const Json& item) {
    return item.is_array() && item.size() == 3 &&
           std::ranges::all_of(item, [](const Json& part) { return part.is_string(); });
  };
  if (!list.is_array() || !std::ranges::all_of(list, is_entry))
    fail("it is damaged: its tree is not a list of [path, kind, text]");
  std::vector<Entry> entries;
  for (const Json& item : list)
    entries.push_back({item[0].get<std::string>(), item[1].get<std::string>(), item[2].get<std::string>()});
  return entries;
}

Tree plain_end(const Entry& entry) {
  const auto& [path, kind, text] = entry;
  if (kind == "empty") return {};
  if (kind == "text") return Tree(text);
  if (kind == "int") return parse_number<std::int64_t>(describe_name(path), text);
  if (kind == "float") return parse_number<double>(describe_name(path), text);
  if (kind == "bool" && (text == "true" || text == "false")) return text == "true";
  fail("it is damaged: {} is {} of the kind {}", describe_name(path), describe_name(text), describe_name(kind));
}

Tensor joined_parts(const std::string& path, const Tensor& parts) {
  if (parts.dtype() != DType::f64 || parts.rank() == 0 || parts.size(-1) != 2) {
    fail("it is damaged: the parts of {} are {}", describe_name(path), parts.spec());
  }
  const std::vector<Tensor> both = unstack(parts, -1);
  return make_complex(both[0], both[1]);
}

Tree read_checkpoint(const Contents& contents) {
  std::map<std::string_view, const StoredTensor*> unread;
  for (const StoredTensor& stored : contents.tensors) unread.emplace(stored.name, &stored);
  std::vector<Tree::Child> ends;
  std::map<std::string, std::size_t> tensor_positions;
  NamedTensors read;
  for (const Entry& entry : read_manifest(contents.metadata)) {
    Tree end;
    if (entry.kind == "tensor" || entry.kind == "complex128") {
      const auto stored = unread.extract(entry.path);
      if (!stored) fail("it is damaged: the tensor {} is missing", describe_name(entry.path));
      const Tensor leaf = read.emplace_back(entry.path, read_tensor(*stored.mapped())).second;
      end = entry.kind == "tensor" ? leaf : joined_parts(entry.path, leaf);
      tensor_positions.emplace(entry.path, ends.size());
    } else if (entry.kind == "tied" && tensor_positions.contains(entry.text)) {
      Tree& first = ends[tensor_positions[entry.text]].second;
      if (tie_of(first.at("")) == 0) first = tied(first);
      end = first;
    } else {
      end = plain_end(entry);
    }
    ends.emplace_back(entry.path, std::move(end));
  }
  if (!unread.empty()) fail("it is damaged: its tree has no place for {}", describe_name(unread.begin()->first));
  for (const auto& [key, found] : checksums(read, contents.metadata.at(kTreeKey))) {
    const auto expected = contents.metadata.find(key);
    if (expected != contents.metadata.end() && expected->second != found) fail("it is damaged: its checksum is wrong");
  }
  return nest(ends);
}

}  // namespace

bool holds_checkpoint(const std::string& path) {
  const std::optional<Contents> contents = contents_at_risk(path);
  return contents && contents->metadata.contains(kVersionKey);
}

void check_checkpoint_name(const std::string& path) {
  refuse_other_endings(path, {".safetensors"}, "a checkpoint may end in .ckpt or .safetensors");
}

}  // namespace weft::detail

namespace weft::io {

void save_checkpoint(const std::string& path, const Tree& tree) {
  detail::naming_file("save", path, [&] { detail::write_checkpoint(path, tree); });
}

Tree load_checkpoint(const std::string& path) {
  return detail::naming_file("load", path, [&] { return detail::read_checkpoint(detail::read_contents(path)); });
}

}  // namespace weft::io
