#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "io/npy.hpp"
#include "io/safetensors.hpp"
#include "tensor/node.hpp"
#include "weft/io/files.hpp"

namespace weft::detail {
namespace {

using StoredTensors = std::vector<StoredTensor>;

/// Trees are walked and destroyed by recursion.
constexpr std::ptrdiff_t kMaxNameParts = 64;

/// Says what a file is instead, where that is something that users often bring.
[[noreturn]] void fail_for_other_format(std::string_view start) {
  constexpr std::string_view kConvert =
      "Weft never reads pickles, because they can run code. Convert PyTorch weights in Python with\n"
      "  safetensors.torch.save_file(torch.load(path, weights_only=True), \"model.safetensors\")";
  if (start.starts_with("PK\3\4")) {
    if (start.find(".npy") != std::string_view::npos) fail("it is an .npz archive; unzip it and load its .npy files");
    fail("it is a zip archive, as torch.save writes around a pickle. {}", kConvert);
  }
  if (start.size() <= 8) fail("it is truncated: it has only {} bytes", start.size());
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) fail("it is a Python pickle. {}", kConvert);
  if (start.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; fetch the file with git lfs pull");
  fail("it is neither a .safetensors nor an .npy file");
}

StoredTensors read_header(const InputFile& file) {
  constexpr std::int64_t kTellingBytes = 256;
  const std::string start = file.read_text("the start", 0, std::min(file.size(), kTellingBytes));
  if (start.starts_with(kNpyMagic)) return {read_npy_header(file)};
  if (looks_like_safetensors(start)) return read_safetensors_header(file);
  fail_for_other_format(start);
}

/// Calls `read` with a file and what it holds, and names the file in any error.
auto reading(const std::string& path, auto read) {
  try {
    const InputFile file(path);
    return read(file, read_header(file));
  } catch (const Error& error) {
    fail("cannot load '{}': {}", path, error.what());
  }
}

/// Throws unless each name is a path to a place of its own in one Tree.
void check_nestable(const StoredTensors& tensors) {
  constexpr std::string_view kRemedy = "load the file into a std::map with io::load(path, like)";
  std::set<std::string_view> names;
  for (const StoredTensor& tensor : tensors) names.insert(tensor.name);
  if (names.size() == 1 && names.contains("")) return;

  for (const std::string_view name : names) {
    if (std::ranges::count(name, '.') >= kMaxNameParts) {
      fail("{} has more parts than the limit of {}", describe_name(name), kMaxNameParts);
    }
    if (name.empty() || name.starts_with('.') || name.ends_with('.') || name.find("..") != std::string_view::npos) {
      fail("a Tree has no place for {}, as a part of its name is empty; {}", describe_name(name), kRemedy);
    }
    for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
      if (const std::string_view parent = name.substr(0, dot); names.contains(parent)) {
        fail("a Tree cannot hold both {} and {}; {}", describe_name(parent), describe_name(name), kRemedy);
      }
    }
  }
}

/// The stored tensors for each leaf of `like`: one for each of its places that the file has. Throws one error with
/// every difference between them.
std::vector<std::vector<const StoredTensor*>> match(const StoredTensors& tensors, const NamedLeaves& like) {
  std::map<std::string_view, const StoredTensor*> by_name;
  for (const StoredTensor& tensor : tensors) by_name.emplace(tensor.name, &tensor);
  std::vector<std::vector<const StoredTensor*>> matches(like.leaves.size());
  std::set<std::string_view> wanted_names;
  for (const auto& [path, leaf] : like.places) {
    wanted_names.insert(path);
    if (const auto found = by_name.find(path); found != by_name.end()) matches[leaf].push_back(found->second);
  }

  std::string differences;
  for (std::size_t i = 0; i < like.paths.size(); ++i) {
    const std::string name = describe_name(like.paths[i]);
    if (!like.leaves[i].defined()) fail("{} is undefined in the tree to fill; give it a placeholder", name);
    const Spec wanted{like.leaves[i].shape(), like.leaves[i].dtype()};
    if (matches[i].empty()) differences += fmt::format("\n  missing: {} ({}) is not in the file", name, wanted);
    for (const StoredTensor* stored : matches[i]) {
      if (stored->spec == wanted) continue;
      differences += fmt::format("\n  different: {} is {} in the file, and {} in the tree", describe_name(stored->name),
                                 stored->spec, wanted);
    }
  }
  for (const StoredTensor& tensor : tensors) {
    if (wanted_names.contains(tensor.name)) continue;
    differences += fmt::format("\n  extra: {} ({}) is not in the tree", describe_name(tensor.name), tensor.spec);
  }
  if (!differences.empty()) fail("its tensors do not match the tree{}", differences);
  return matches;
}

/// The one value of tensors that are tied in the tree to fill.
Tensor read_tied(const InputFile& file, std::span<const StoredTensor* const> copies) {
  Tensor first = read_tensor(file, *copies[0]);
  for (const StoredTensor* copy : copies.subspan(1)) {
    const Array values = host_values("load", first);
    const Array others = host_values("load", read_tensor(file, *copy));
    if (first.size() == 0 || std::memcmp(values.data(), others.data(), values.bytes()) == 0) continue;
    fail("{} and {} are tied in the tree, but differ in the file; load into untied(tree)",
         describe_name(copies[0]->name), describe_name(copy->name));
  }
  return first;
}

}  // namespace

Leaves load_leaves(const std::string& path, const NamedLeaves& like) {
  return reading(path, [&](const InputFile& file, const StoredTensors& tensors) {
    const auto matches = match(tensors, like);
    Leaves leaves;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      leaves.push_back(read_tied(file, matches[i]).to(like.leaves[i].device()));
    }
    return leaves;
  });
}

}  // namespace weft::detail

namespace weft::io {

Tree load(const std::string& path) {
  return detail::reading(path, [](const detail::InputFile& file, const detail::StoredTensors& tensors) {
    detail::check_nestable(tensors);
    Tree tree;
    for (const detail::StoredTensor& tensor : tensors) tree.set(tensor.name, detail::read_tensor(file, tensor));
    return tree;
  });
}

Tensor load_array(const std::string& path) {
  return detail::reading(path, [](const detail::InputFile& file, const detail::StoredTensors& tensors) {
    if (tensors.size() != 1) detail::fail("it holds {} tensors, not one; use io::load", tensors.size());
    return detail::read_tensor(file, tensors.front());
  });
}

}  // namespace weft::io
