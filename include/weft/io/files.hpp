#pragma once

// Paths are strings, to which std::filesystem::path converts: <filesystem> would slow every user's build.

#include "weft/tree/tools.hpp"

namespace weft::detail {
void save_leaves(const std::string& path, const NamedLeaves& tensors);
Leaves load_leaves(const std::string& path, const NamedLeaves& like);
}  // namespace weft::detail

/// Tensors in .safetensors and .npy files. Loading tells the format from the content. Saving replaces a file in one
/// step, once the new one is on the disk, so a failure or a crash leaves the previous file whole.
namespace weft::io {

/// Every tensor of a file, on the CPU. Dotted names become nested Trees.
Tree load(const std::string& path);

/// `like` with each tensor replaced by the one that the file has under its path, on the same device.
/// Names, shapes and dtypes must agree; one error lists all that do not. The values of `like` are not read.
/// A tied tensor needs only one of its names in the file. If it has several there, their values must be equal.
template <class T = Tree>
T load(const std::string& path, const T& like) {
  return detail::unflatten(like, detail::load_leaves(path, detail::named_leaves(like)));
}

/// The only tensor of a file, on the CPU.
Tensor load_array(const std::string& path);

/// Saves each tensor of a tree under its dotted path, as safetensors unless `path` ends in ".npy".
/// Plain values are not saved, and a tied tensor is saved under each of its paths.
template <class T = Tree>
void save(const std::string& path, const T& tree) {
  detail::save_leaves(path, detail::named_leaves(untied(tree)));
}

/// Saves one tensor, as .npy unless `path` ends in ".safetensors".
void save_array(const std::string& path, const Tensor& array);

}  // namespace weft::io
