#include "io/shards.hpp"

#include <fmt/format.h>

#include <set>

#include <ranges>
#include "core/array.hpp"
#include "io/endings.hpp"
#include "io/json.hpp"
#include "io/safetensors.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// From each shard's name to its tensors' names.
std::map<std::string, std::set<std::string>> read_index(const InputFile& index) {
  check_header_length(index.size());
  const Json document = parse_json("the index", index.read_text("the index", 0, index.size()));
  const auto map = document.find("weight_map");
  if (map == document.end() || !map->is_object())
    fail("it is JSON, but has no \"weight_map\", as an index of shards does");
  check_tensor_count(map->size());
  std::map<std::string, std::set<std::string>> shards;
  for (const auto& [name, value] : map->items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (shard.empty() || shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      fail("the shard of {} must be the name of a file beside the index", describe_name(name));
    }
    shards[shard].insert(name);
  }
  return shards;
}

Contents read_shard(const fs::path& path) {
  try {
    if (path.extension() == ".bin") refuse_pickle(path);
    return read_safetensors(std::make_shared<const InputFile>(path));
  } catch (const Error& error) {
    fail("its shard {}: {}", describe_name(path.filename().string()), error.what());
  }
}

std::vector<NamedTensors> in_shards(const NamedTensors& tensors, std::int64_t most) {
  if (most < 1) fail("max_shard_bytes is {}, but must be positive", most);
  std::vector<NamedTensors> shards;
  std::int64_t room = 0;
  for (const auto& named : tensors) {
    const std::int64_t bytes = bytes_of(named.second.spec());
    if (shards.empty() || bytes > room) {
      shards.emplace_back();
      room = most;
    }
    shards.back().push_back(named);
    room -= bytes;
  }
  return shards;
}

std::vector<std::string> free_names(const fs::path& folder, const std::string& stem, std::size_t count) {
  for (int attempt = 1;; ++attempt) {
    std::vector<std::string> names;
    for (std::size_t number = 1; number <= count; ++number) {
      names.push_back(fmt::format("{}-{:05}-of-{:05}{}.safetensors", stem, number, count,
                                  attempt > 1 ? fmt::format("-{}", attempt) : ""));
    }
    std::error_code ignored;
    if (std::ranges::none_of(
            names, [&](const std::string& name) { return fs::exists(fs::symlink_status(folder / name, ignored)); }))
      return names;
  }
}

bool is_shard_name(const std::string& name, const std::string& stem) {
  return name.starts_with(stem + "-0") && name.ends_with(".safetensors") && name.find('/') == std::string::npos;
}

/// The shards that the existing index at `path` lists. Those with another stem belong to another set, and are omitted.
std::vector<std::string> shards_in_use(const std::string& path, const std::string& stem) {
  std::vector<std::string> names;
  try {
    for (const auto& [name, tensors] : read_index(InputFile(path))) {
      if (is_shard_name(name, stem)) names.push_back(name);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then there is no such set
  }
  return names;
}

/// Removes the shards among `names` that the index does not list, and any temporary files that killed saves left.
void remove_unlisted(const std::string& path, const std::string& stem, std::span<const std::string> names) {
  const std::vector<std::string> listed = shards_in_use(path, stem);
  for (const std::string& name : names) {
    if (!is_shard_name(name, stem) || std::ranges::count(listed, name) > 0) continue;
    const fs::path shard = fs::path(path).parent_path() / name;
    std::error_code ignored;
    fs::remove(shard, ignored);
    AtomicFile::remove_abandoned(shard);
  }
}

}  // namespace

// A safetensors file starts with a length, whose high bytes are zeros.
bool looks_like_index(std::string_view start) {
  const std::size_t brace = start.find_first_not_of(" \t\r\n", start.starts_with("\xef\xbb\xbf") ? 3 : 0);
  return start.size() > 8 && start[7] != '\0' && brace != std::string_view::npos && start[brace] == '{';
}

Contents read_shards(const std::string& path, const InputFile& index) {
  Contents all;
  for (auto& [shard, names] : read_index(index)) {
    Contents own = read_shard(fs::path(path).parent_path() / shard);
    if (all.tensors.empty()) all.metadata = std::move(own.metadata);
    for (StoredTensor& tensor : own.tensors) {
      if (names.erase(tensor.name) == 0)
        fail("its shard {} has {}, which the index does not put there", describe_name(shard),
             describe_name(tensor.name));
      all.tensors.push_back(std::move(tensor));
    }
    if (!names.empty()) fail("its shard {} lacks {}", describe_name(shard), describe_name(*names.begin()));
  }
  // A later save may reuse these shard names, so the shards are consistent only if the index has not been replaced.
  if (!index.is_at(path)) fail("it was replaced while it was being read; load it again");
  return all;
}

void write_shards(const std::string& path, const NamedTensors& tensors, const io::SaveOptions& options) {
  std::error_code ignored;
  if (fs::is_symlink(path, ignored)) fail("it is a link, and so may be in another folder than its shards");
  const fs::path folder = fs::path(path).parent_path();
  fs::path stem = fs::path(path).stem().stem();
  if (has_ending(stem.native(), ".safetensors")) stem = stem.stem();
  const std::vector<NamedTensors> shards = in_shards(tensors, options.max_shard_bytes);

  // The journal lists the old shards and the new, each with a null after it. However the save ends, those that the
  // index does not list are then removed.
  SaveJournal journal(path, [&](const std::string& text) {
    std::vector<std::string> left;
    for (const auto name : std::views::split(text, '\0')) left.emplace_back(name.begin(), name.end());
    remove_unlisted(path, stem, left);
  });
  const std::vector<std::string> names = free_names(folder, stem, shards.size());
  std::vector<std::string> involved = shards_in_use(path, stem);
  involved.insert(involved.end(), names.begin(), names.end());
  for (const std::string& name : involved) journal.write_text(name + '\0');

  try {
    AtomicFile index(path);
    std::vector<std::string> entries;
    std::int64_t total = 0;
    for (std::size_t number = 0; number < shards.size(); ++number) {
      AtomicFile file(folder / names[number], path);
      write_safetensors(file, shards[number], options.metadata);
      file.commit();
      for (const auto& [name, tensor] : shards[number]) {
        entries.push_back(fmt::format("\n    {}: {}", json_string(name), json_string(names[number])));
        total += bytes_of(tensor.spec());
      }
    }
    const std::string text =
        fmt::format("{{\n  \"metadata\": {{\"total_size\": {}}},\n  \"weight_map\": {{{}\n  }}\n}}\n", total,
                    fmt::join(entries, ","));
    check_header_length(text.size());
    index.write_text(text);
    index.commit();
  } catch (...) {
    remove_unlisted(path, stem, names);
    throw;
  }
  remove_unlisted(path, stem, involved);
}

}  // namespace weft::detail
