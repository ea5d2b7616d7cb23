#include <algorithm>
#include <cstring>
#include <set>

#include "io/contents.hpp"
#include "tensor/node.hpp"
#include "tree/overwrite.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {
namespace {

using Copies = std::vector<const StoredTensor*>;

/// The file's tensors under the tree's names.
std::map<std::string, const StoredTensor*> renamed(const Contents& contents, const io::Rename& rename) {
  std::map<std::string, const StoredTensor*> by_name;
  for (const StoredTensor& tensor : contents.tensors) {
    const auto [first, is_new] = by_name.emplace(rename(tensor.name), &tensor);
    if (is_new) continue;
    fail("`rename` turns both {} and {} into {}", describe_name(first->second->name), describe_name(tensor.name),
         describe_name(first->first));
  }
  return by_name;
}

/// The stored tensors for each leaf of `like`: one for each of its places that the file has. Throws one error with
/// every difference between them.
std::vector<Copies> match(const Contents& contents, const NamedLeaves& like, const io::LoadOptions& options,
                          const Flags& optional) {
  std::map<std::string, const StoredTensor*> unclaimed = renamed(contents, options.rename);
  for (const std::string& branch : options.skip.paths()) {
    if (std::ranges::any_of(like.places, [&](const auto& place) { return is_within(place.path, branch); }) ||
        std::ranges::any_of(unclaimed, [&](const auto& stored) { return is_within(stored.first, branch); }))
      continue;
    fail("`skip` has {}, which is in neither the file nor the tree", describe_name(branch));
  }
  std::erase_if(unclaimed, [&](const auto& stored) { return options.skip.accepts(stored.first); });
  for (const auto& [name, stored] : unclaimed) stored->require_readable();
  // A bare tensor has no name to match.
  if (like.paths == std::vector<std::string>{""} && unclaimed.size() == 1)
    unclaimed = {{"", unclaimed.begin()->second}};

  std::vector<Copies> matches(like.leaves.size());
  Flags is_needed(like.leaves.size());
  for (const auto& [path, leaf] : like.places) {
    if (!options.skip.accepts(path) && (optional.empty() || !optional[leaf])) is_needed[leaf] = true;
    if (const auto found = unclaimed.extract(path)) matches[leaf].push_back(found.mapped());
  }

  std::string differences;
  bool only_dtypes_differ = true;
  for (std::size_t i = 0; i < like.paths.size(); ++i) {
    if (matches[i].empty() && !is_needed[i]) continue;
    const std::string name = describe_name(like.paths[i]);
    if (!like.leaves[i].defined()) fail("{} is undefined in the tree to fill; give it a placeholder", name);
    const Spec wanted{like.leaves[i].shape(), like.leaves[i].dtype()};
    if (matches[i].empty()) differences += fmt::format("\n  missing: {} ({}) is not in the file", name, wanted);
    only_dtypes_differ = only_dtypes_differ && !matches[i].empty();
    for (const StoredTensor* stored : matches[i]) {
      if (stored->spec.shape == wanted.shape && (options.convert_dtypes || stored->spec.dtype == wanted.dtype))
        continue;
      only_dtypes_differ = only_dtypes_differ && stored->spec.shape == wanted.shape;
      differences += fmt::format("\n  different: {} is {} in the file, and {} in the tree", describe_name(stored->name),
                                 stored->spec, wanted);
    }
  }
  for (const auto& [name, stored] : unclaimed) {
    differences += fmt::format("\n  extra: {} ({}) is not in the tree", describe_name(name), stored->spec);
  }
  if (differences.empty()) return matches;
  if (contents.metadata.contains("weft.checkpoint"))
    differences += "\n  It is a checkpoint, which Trainer::restore and io::load_checkpoint read.";
  fail("its tensors do not match the tree{}{}",
       only_dtypes_differ && unclaimed.empty() ? ", unless you set `convert_dtypes`" : "", differences);
}

Tensor read_as(const StoredTensor& stored, DType dtype) {
  Tensor given = read_tensor(stored);
  if (given.dtype() == dtype) return given;
  if (!is_complex(given.dtype()) || is_complex(dtype)) {
    Tensor converted = given.to(dtype);
    if (can_cast(given.dtype(), dtype)) return converted;
    const Tensor fits = is_inexact(dtype) ? isfinite(converted) == isfinite(given)
                                          : converted.to(given.dtype()) == given &&
                                                (converted.to(DType::f64) < 0) == (given.to(DType::f64) < 0);
    if (all(fits).item<bool>()) return converted;
  }
  fail("{} is {}, and has values that {} cannot hold", describe_name(stored.name), stored.spec, dtype);
}

/// Reads the stored copies of a tensor that is tied in the target tree. Throws unless they are all equal.
Tensor read_tied(std::span<const StoredTensor* const> copies, DType dtype) {
  Tensor first = read_as(*copies[0], dtype);
  for (const StoredTensor* copy : copies.subspan(1)) {
    const Array values = host_values("load", first);
    const Array others = host_values("load", read_as(*copy, dtype));
    if (first.size() == 0 || std::memcmp(values.data(), others.data(), values.bytes()) == 0) continue;
    fail("{} and {} are tied in the tree, but differ in the file; load into untied(tree)",
         describe_name(copies[0]->name), describe_name(copy->name));
  }
  return first;
}

/// Throws if a stored optimiser has other rules than the one to fill. A part with no note in the file is not checked.
void check_notes(const Contents& contents, const FileTree& like, const io::LoadOptions& options) {
  for (const StoredTensor& tensor : contents.tensors) {
    const auto stored = contents.metadata.find(note_key(tensor.name));
    if (stored == contents.metadata.end()) continue;
    const std::string name = options.rename(tensor.name);
    for (const auto& [place, note] : like.notes) {
      const bool is_its_place = place < like.named.places.size() && like.named.places[place].path == name;
      if (!is_its_place || options.skip.accepts(name) || note == stored->second) continue;
      fail(
          "its optimiser has other rules or schedules, or other frozen parameters, than the one to fill. Load it into "
          "a state with the same ones, and "
          "change that afterwards\n  in the file: {}\n  in the tree: {}",
          stored->second, note);
    }
  }
}

}  // namespace

Leaves fill_leaves(const Contents& contents, const NamedLeaves& like, const io::LoadOptions& options,
                   const Flags& optional) {
  const std::vector<Copies> matches = match(contents, like, options, optional);
  Leaves leaves = like.leaves;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!matches[i].empty()) leaves[i] = read_tied(matches[i], leaves[i].dtype()).to(leaves[i].device());
  }
  return leaves;
}

Leaves load_leaves(const std::string& path, const FileTree& like, const io::LoadOptions& options) {
  return naming_file("load", path, [&] {
    const Contents contents = read_contents(path);
    check_notes(contents, like, options);
    return fill_leaves(contents, like.named, options, {});
  });
}

}  // namespace weft::detail

namespace weft::io {

std::string Rename::operator()(const std::string& name) const {
  if (function_) return function_(name);
  const auto undotted = [](std::string_view start) { return start.substr(0, start.find_last_not_of('.') + 1); };
  for (const auto& [old_start, new_start] : starts_) {
    const std::string_view from = undotted(old_start);
    if (!detail::is_within(name, from)) continue;
    std::string changed(undotted(new_start));
    detail::extend_path(changed,
                        std::string_view(name).substr(std::min(name.size(), from.empty() ? 0 : from.size() + 1)));
    return changed;
  }
  return name;
}

namespace {

Tree load_with(const std::string& path, Tensor (*read)(const detail::StoredTensor&)) {
  return detail::naming_file("load", path, [&] {
    const detail::Contents contents = detail::read_contents(path);
    std::vector<Tree::Child> ends;
    for (const detail::StoredTensor& tensor : contents.tensors) {
      tensor.require_readable();
      ends.emplace_back(tensor.name, Tree());
    }
    detail::nest(ends);  // so that a bad name is refused before any tensor is read
    for (std::size_t i = 0; i < ends.size(); ++i) ends[i].second = read(contents.tensors[i]);
    Tree tree = detail::nest(ends);
    detail::TreeAccess::note_sorted_branches(tree);
    return tree;
  });
}

}  // namespace

Tree load(const std::string& path) { return load_with(path, detail::read_tensor); }

Tree map(const std::string& path) { return load_with(path, detail::map_tensor); }

Tensor load_array(const std::string& path) {
  return detail::naming_file("load", path, [&] {
    const detail::Contents contents = detail::read_contents(path);
    if (contents.tensors.size() != 1)
      detail::fail("it holds {} tensors, not one; use io::load", contents.tensors.size());
    return detail::read_tensor(contents.tensors.front());
  });
}

Metadata load_metadata(const std::string& path) {
  return detail::naming_file("load", path, [&] { return detail::read_contents(path).metadata; });
}

}  // namespace weft::io
