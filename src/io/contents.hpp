#pragma once

#include "core/fail.hpp"
#include "io/stored.hpp"

namespace weft::detail {

/// The checked headers of a file in any format.
Contents read_contents(const std::string& path);

/// What a save to `path` would replace. Empty unless that is a file of tensors that can be read.
std::optional<Contents> contents_at_risk(const std::string& path);
bool holds_checkpoint(const std::string& path);

/// Runs `action`, and names the file in any error. `verb` is "load" or "save".
auto naming_file(std::string_view verb, const std::string& path, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("cannot {} '{}': {}", verb, path, error.what());
  }
}

/// The key in a file's metadata of the note that comes with this tensor.
inline std::string note_key(const std::string& tensor) { return "weft.rules:" + tensor; }

/// Throws if the name promises another format.
void check_checkpoint_name(const std::string& path);

/// Throws unless `path` can be that of a place in a Tree.
void check_path(std::string_view path);

/// A Tree with these ends, which are tensors, plain values or empty branches. It takes time in proportion to their
/// number, as `Tree::set` would not. Throws if two have one path.
Tree nest(const std::vector<Tree::Child>& ends);

/// The leaves of `like`, with what `contents` has for them. Those that are `optional` may be absent.
Leaves fill_leaves(const Contents& contents, const NamedLeaves& like, const io::LoadOptions& options,
                   const Flags& optional);

}  // namespace weft::detail
