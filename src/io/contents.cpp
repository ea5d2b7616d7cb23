// Tells a file's format from its first bytes.

#include "io/contents.hpp"

#include <algorithm>
#include <map>

#include <set>
#include "io/endings.hpp"
#include "io/npy.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"
#include "io/shards.hpp"
#include "tree/overwrite.hpp"

namespace weft::detail {
namespace {

/// Limits the depth of a loaded Tree, because Trees are walked and destroyed by recursion.
constexpr std::ptrdiff_t kMaxNameParts = 64;
constexpr std::string_view kRemedy = "load the file into a std::map with io::load(path, like)";

/// Throws for a file of no supported format. If it is a common mistake, such as a pickle, the message says so.
[[noreturn]] void fail_for_other_format(const std::string& path, std::string_view start) {
  if (start.size() <= 8) fail("it is truncated: it has only {} bytes", start.size());
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) refuse_pickle(path);
  if (start.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; fetch the file with git lfs pull");
  if (has_ending(path, ".onnx")) fail("it is not a file of tensors; onnx::load in <weft/onnx.hpp> reads a model");
  fail("it is neither a .safetensors file or its index, nor an .npy or .npz file");
}

struct End {
  std::string_view rest;  // the part of its path below the current branch
  const Tree::Child* end;
};

Tree nest_below(const std::vector<End>& ends) {
  if (const auto here = std::ranges::find(ends, "", &End::rest); here != ends.end()) {
    if (ends.size() == 1) return here->end->second;
    fail("a Tree cannot hold both {} and {}; {}", describe_name(here->end->first),
         describe_name(ends[here == ends.begin() ? 1 : 0].end->first), kRemedy);
  }
  std::set<std::string_view> leaves;
  for (const End& end : ends) {
    if (end.rest.find('.') == std::string_view::npos) leaves.insert(end.rest);
  }
  std::vector<std::string_view> names;
  std::map<std::string_view, std::vector<End>> groups;
  for (const auto& [rest, end] : ends) {
    // A leaf has no children, so "w.scale" beside "w" keeps its whole name.
    const std::string_view first = rest.substr(0, rest.find('.'));
    const std::string_view name = leaves.contains(first) ? rest : first;
    if (!groups.contains(name)) names.push_back(name);
    groups[name].push_back({rest.substr(std::min(name.size() + 1, rest.size())), end});
  }
  std::vector<Tree::Child> children;
  for (const std::string_view name : names) children.emplace_back(name, nest_below(groups[name]));
  return TreeAccess::branch(std::move(children));
}

}  // namespace

Contents read_contents(const std::string& path) {
  constexpr std::int64_t kTellingBytes = 256;
  const auto file = std::make_shared<const InputFile>(path);
  const std::string start = file->read_text("the start", 0, std::min(file->size(), kTellingBytes));
  if (start.starts_with(kNpyMagic)) return {{read_npy(file)}};
  if (start.starts_with(kEmptyZipMagic)) return {};
  if (start.starts_with(kZipMagic)) return read_npz(path, file);
  if (looks_like_index(start)) return read_shards(path, *file);
  if (looks_like_safetensors(start)) return read_safetensors(file);
  fail_for_other_format(path, start);
}

void check_path(std::string_view path) {
  if (std::ranges::count(path, '.') >= kMaxNameParts) {
    fail("{} has more parts than the limit of {}", describe_name(path), kMaxNameParts);
  }
  if (path.starts_with('.') || path.ends_with('.') || path.find("..") != std::string_view::npos) {
    fail("a Tree has no place for {}, as a part of its name is empty; {}", describe_name(path), kRemedy);
  }
}

Tree nest(const std::vector<Tree::Child>& ends) {
  std::vector<End> all;
  for (const Tree::Child& end : ends) {
    check_path(end.first);
    all.push_back({end.first, &end});
  }
  return nest_below(all);
}

std::optional<Contents> contents_at_risk(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  try {
    return read_contents(path);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace weft::detail
