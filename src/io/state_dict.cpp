// Converts between Weft's (parameters, state) and PyTorch's state_dict, which holds both.

#include <set>

#include "io/contents.hpp"
#include "io/endings.hpp"

namespace weft {
namespace {

constexpr std::string_view kCounter = "num_batches_tracked";

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('.') + 1); }

bool is_only_wefts(const std::string& path, const Tensor& leaf) {
  const std::string dotted = '.' + path + '.';
  const bool is_key = leaf.defined() && leaf.dtype() == DType::u64 && leaf.rank() == 0;
  return is_key || last_part(path).starts_with('_') || dotted.find(".carry.") != std::string::npos;
}

struct Dictionary {
  Dictionary(const Tree& params, const Tree& state)
      : named(detail::named_leaves(params)), is_private(named.leaves.size()) {
    for (const auto& place : named.places) names.insert(place.path);
    const detail::NamedLeaves own = detail::named_leaves(state);
    for (const auto& [path, leaf] : own.places) {
      if (!names.insert(path).second)
        detail::fail("{} is both a parameter and in the state", detail::describe_name(path));
      named.places.push_back({path, named.leaves.size() + leaf});
    }
    for (std::size_t leaf = 0; leaf < own.leaves.size(); ++leaf) {
      named.leaves.push_back(own.leaves[leaf]);
      named.paths.push_back(own.paths[leaf]);
      is_private.push_back(is_only_wefts(own.paths[leaf], own.leaves[leaf]));
    }
  }

  detail::NamedLeaves named;
  detail::Flags is_private;  // per leaf
  std::set<std::string> names;
};

}  // namespace

std::pair<Tree, Tree> io::load_state_dict(const std::string& path, const Tree& params, const Tree& state,
                                          const LoadOptions& options) {
  return detail::naming_file("load", path, [&] {
    const Dictionary like(params, state);
    detail::Contents contents = detail::read_contents(path);
    std::erase_if(contents.tensors, [&](const detail::StoredTensor& stored) {
      const std::string name = options.rename(stored.name);
      return last_part(stored.name) == kCounter && !like.names.contains(name) && !options.skip.accepts(name);
    });
    const detail::Leaves leaves = detail::fill_leaves(contents, like.named, options, like.is_private);
    std::span<const Tensor> rest = leaves;
    return std::pair{detail::unflatten_next(params, rest), detail::unflatten_next(state, rest)};
  });
}

void io::save_state_dict(const std::string& path, const Tree& params, const Tree& state, const SaveOptions& options) {
  const Dictionary all = detail::naming_file("save", path, [&] { return Dictionary(params, state); });
  detail::NamedLeaves saved{.places = {}, .leaves = all.named.leaves, .paths = {}, .is_trainable = {}};
  saved.leaves.push_back(zeros({}, DType::i64));
  for (const auto& [name, leaf] : all.named.places) {
    if (!all.is_private[leaf]) saved.places.push_back({name, leaf});
    if (last_part(name) != "running_mean") continue;
    const std::string counter = name.substr(0, name.rfind('.') + 1).append(kCounter);
    if (!all.names.contains(counter)) saved.places.push_back({counter, saved.leaves.size() - 1});
  }
  // The transformers library asks which framework's layouts a file has.
  SaveOptions marked = options;
  if (!detail::has_ending(path, ".npz") && !detail::has_ending(path, ".npy")) marked.metadata.emplace("format", "pt");
  detail::save_leaves(path, {saved}, marked);
}

}  // namespace weft
