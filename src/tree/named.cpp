#include "weft/tree/named.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/fail.hpp"
#include "platform/process.hpp"

namespace weft::detail {

namespace {

/// The names one level below `branch`.
std::vector<std::string_view> names_in(const NamedLeaves& tree, std::string_view branch) {
  std::vector<std::string_view> names;
  for (const auto& place : tree.places) {
    if (place.path == branch || !is_within(place.path, branch)) continue;
    std::string_view name = std::string_view(place.path).substr(branch.empty() ? 0 : branch.size() + 1);
    name = name.substr(0, name.find('.'));
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

/// What is at `path`, or else at the nearest path above it.
std::string describe(const NamedLeaves& tree, std::string_view path) {
  for (std::string_view near = path;; near = near.substr(0, near.find('.') < near.size() ? near.rfind('.') : 0)) {
    std::string what;
    if (const auto* place = tree.find(near)) {
      what = tree.leaves[place->leaf].defined() ? to_string(tree.leaves[place->leaf].spec()) : "an undefined tensor";
    } else if (const auto names = names_in(tree, near); !names.empty()) {
      what = fmt::format("a branch with {}", fmt::join(names, ", "));
    } else if (near.empty()) {
      return "no tensor at all";
    } else {
      continue;
    }
    if (near == path) return what;
    return near.empty() ? fmt::format("nothing: it is {}", what) : fmt::format("nothing: \"{}\" is {}", near, what);
  }
}

[[noreturn]] void fail_at(std::string_view caller, std::string_view path, const NamedLeaves& first,
                          const NamedLeaves& second) {
  fail("{}: the trees differ at {}. There the first has {}, and the second has {}.", caller,
       path.empty() ? "the root" : fmt::format("\"{}\"", path), describe(first, path), describe(second, path));
}

[[noreturn]] void fail_for_tie(std::string_view caller, std::string_view a, std::string_view b, bool in_first) {
  fail("{}: \"{}\" and \"{}\" are tied in the {} tree, but not in the {}. Use share_parameters, or untied.", caller, a,
       b, in_first ? "first" : "second", in_first ? "second" : "first");
}

}  // namespace

const NamedLeaves::Place* NamedLeaves::find(std::string_view path) const {
  const auto found = std::ranges::find(places, path, &Place::path);
  return found != places.end() ? &*found : nullptr;
}

std::size_t NamedLeaves::leaf_at(std::string_view caller, std::string_view path) const {
  if (const Place* place = find(path)) return place->leaf;
  fail("{}: at \"{}\" the tree has {}.", caller, path, describe(*this, path));
}

void extend_path(std::string& path, std::string_view name) {
  if (!path.empty() && !name.empty()) path += '.';
  path += name;
}

void extend_path(std::string& path, std::int64_t position) { extend_path(path, std::to_string(position)); }

void extend_path(std::string& path, Field field) {
  std::string_view names = field.names;
  for (std::size_t index = 0; index < field.index; ++index) names.remove_prefix(names.find(',') + 1);
  names.remove_prefix(names.find_first_not_of(' '));
  extend_path(path, names.substr(0, names.find_first_of(" ,")));
}

void Namer::leaf(const Tensor& place) {
  const std::size_t position = ties_.collect(place, named.leaves);
  named.places.push_back({path_, position});
  if (position == named.paths.size()) {
    named.paths.push_back(path_);
    named.is_trainable.push_back(false);
  }
  if (is_trainable_) named.is_trainable[position] = true;
}

std::vector<std::size_t> match_leaves(std::string_view caller, const NamedLeaves& first, const NamedLeaves& second) {
  std::vector<std::size_t> matches(first.leaves.size());
  std::iota(matches.begin(), matches.end(), 0);
  if (first.places == second.places) return matches;

  std::unordered_map<std::string_view, std::size_t> unmatched;
  for (const auto& [path, leaf] : second.places) {
    if (!unmatched.emplace(path, leaf).second) fail("{}: two tensors have the path \"{}\".", caller, path);
  }
  std::vector<const std::string*> taken_by(second.leaves.size());
  for (const auto& [path, leaf] : first.places) {
    const auto other = unmatched.extract(path);
    if (other.empty()) fail_at(caller, path, first, second);
    if (path != first.paths[leaf]) {
      if (matches[leaf] != other.mapped()) fail_for_tie(caller, first.paths[leaf], path, true);
    } else if (const std::string* earlier = std::exchange(taken_by[other.mapped()], &path)) {
      fail_for_tie(caller, *earlier, path, false);
    }
    matches[leaf] = other.mapped();
  }
  for (const auto& place : second.places) {
    if (unmatched.contains(place.path)) fail_at(caller, place.path, first, second);
  }
  return matches;
}

Leaves aligned(std::string_view caller, const NamedLeaves& first, const NamedLeaves& second) {
  Leaves leaves;
  for (const std::size_t leaf : match_leaves(caller, first, second)) leaves.push_back(second.leaves[leaf]);
  return leaves;
}

bool is_within(std::string_view path, std::string_view branch) {
  return branch.empty() || (path.starts_with(branch) && (path.size() == branch.size() || path[branch.size()] == '.'));
}

std::string full_type_name(const std::type_info& type) { return demangled(type.name()); }

std::string type_name(const std::type_info& type) {
  std::string name;
  int depth = 0;
  for (const char c : full_type_name(type)) {
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) c == ':' ? name.clear() : name.push_back(c);
    if (c == '>' || c == ')') --depth;
  }
  return name;
}

}  // namespace weft::detail
