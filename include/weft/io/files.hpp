#pragma once

// Paths are strings, to which std::filesystem::path converts: <filesystem> would slow every user's build.

#include "weft/tree/paths.hpp"
#include "weft/tree/tools.hpp"

namespace weft::io {

/// Changes names, by a function or by a list of (old start, new start). A start is whole parts of a dotted name, and
/// may be empty. The first that fits is used.
class Rename {
 public:
  using Starts = std::vector<std::pair<std::string, std::string>>;

  Rename() = default;
  Rename(std::initializer_list<std::pair<std::string_view, std::string_view>> starts)
      : starts_(starts.begin(), starts.end()) {}
  Rename(Starts starts) : starts_(std::move(starts)) {}
  template <class F>
    requires(!std::same_as<F, Rename> && std::is_invocable_r_v<std::string, const F&, const std::string&>)
  Rename(F function) : function_(std::move(function)) {}

  std::string operator()(const std::string& name) const;

 private:
  Starts starts_;
  std::function<std::string(const std::string&)> function_;
};

struct LoadOptions {
  /// There the tree keeps what it has, and what the file has is ignored. A path that is in neither is an error.
  PathFilter skip = std::vector<std::string>();
  /// From the file's names to the tree's. It comes before `skip`.
  Rename rename{};
  /// Gives each tensor the tree's dtype. Floats may round, but a value that does not fit is an error.
  bool convert_dtypes = false;
};

using Metadata = std::map<std::string, std::string>;

struct SaveOptions {
  /// From the tree's names to the file's.
  Rename rename{};
  /// For safetensors.
  Metadata metadata{};
  /// For an .npz archive.
  bool compress = false;
  /// For a path that ends in ".index.json". A tensor that is larger gets a shard of its own.
  std::int64_t max_shard_bytes = 5'000'000'000;
};

}  // namespace weft::io

namespace weft::detail {

/// A tree, as files see it.
struct FileTree {
  NamedLeaves named;
  /// What a part says of the code that its tensors belong to, as an optimiser's state does of its rules. Each note
  /// comes with the first place of that part.
  std::vector<std::pair<std::size_t, std::string>> notes{};
  /// The type of a plain value that is neither a flag, a count nor text.
  const std::type_info* plain_data = nullptr;
};

template <class T>
FileTree file_tree(const T& tree) {
  FileTree found{named_leaves(tree)};
  std::size_t places = 0;
  const auto on_value = [&]<class Value>(const Value& value) {
    if constexpr (requires { value.weft_file_note(); }) {
      found.notes.emplace_back(places, value.weft_file_note());
    } else if constexpr (!std::integral<Value> && !std::convertible_to<Value, std::string_view>) {
      found.plain_data = &typeid(Value);
    }
  };
  visit_tree(tree, [&](const Tensor& /*place*/, bool /*is_trainable*/) { ++places; }, on_value);
  return found;
}

void save_leaves(const std::string& path, const FileTree& tree, const io::SaveOptions& options);
Leaves load_leaves(const std::string& path, const FileTree& like, const io::LoadOptions& options);

}  // namespace weft::detail

/// Tensors in .safetensors files, sharded sets of those, .npy files and .npz archives. Loading tells the format from
/// the content. Saving replaces a file in one step, once the new one is on the disk, so a failure or a crash leaves the
/// previous file whole.
namespace weft::io {

/// Every tensor of a file, on the CPU. Dotted names become nested Trees.
Tree load(const std::string& path);

/// As `load`, for .npy and .safetensors files that may be larger than memory: the system reads their pages as they are
/// used. No program may write into the file while a tensor lives, though a save may replace it. Tensors that are bool,
/// big-endian or misaligned are read into memory.
Tree map(const std::string& path);

/// `like` with each tensor replaced by the one that the file has under its path, on the same device.
/// Names, shapes and dtypes must agree; one error lists all that do not. The values of `like` are not read.
/// A tied tensor needs only one of its names in the file. If it has several there, their values must be equal.
/// An optimiser's state must have the rules and schedules of the one that was saved.
template <class T = Tree>
T load(const std::string& path, const T& like, const LoadOptions& options = {}) {
  return detail::unflatten(like, detail::load_leaves(path, detail::file_tree(like), options));
}

/// The only tensor of a file, on the CPU.
Tensor load_array(const std::string& path);

/// The text in a safetensors header, or in that of a set's first shard.
Metadata load_metadata(const std::string& path);

/// Saves each tensor of a tree under its dotted path: as safetensors, unless `path` ends in ".npy", ".npz" or
/// ".index.json". The ending of another format, such as ".onnx", is an error. Plain values are not saved, so a tree
/// that has only those is an error too. A tied tensor is saved under each of its paths.
template <class T = Tree>
void save(const std::string& path, const T& tree, const SaveOptions& options = {}) {
  detail::save_leaves(path, detail::file_tree(untied(tree)), options);
}

/// Saves one tensor, as .npy unless the ending of `path` names another format.
void save_array(const std::string& path, const Tensor& array);

// PyTorch's `state_dict` has the parameters and the state under one set of names. It lacks a state's random keys, a
// "carry", and any tensor whose own name starts with "_". It has a "num_batches_tracked" beside each "running_mean".

/// (parameters, state), loaded as by `load`.
std::pair<Tree, Tree> load_state_dict(const std::string& path, const Tree& params, const Tree& state,
                                      const LoadOptions& options = {});
void save_state_dict(const std::string& path, const Tree& params, const Tree& state, const SaveOptions& options = {});

/// A checkpoint is a versioned safetensors file that keeps all of a Tree: also its plain values, ties and empty
/// branches. `Trainer::save` writes one.
void save_checkpoint(const std::string& path, const Tree& tree);
Tree load_checkpoint(const std::string& path);

}  // namespace weft::io
