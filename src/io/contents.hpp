#pragma once

#include "core/fail.hpp"
#include "io/stored.hpp"

namespace weft::detail {

/// The checked headers of a file in any format.
Contents read_contents(const std::string& path);

/// The contents that a save to `path` would overwrite. Empty unless it is a readable file of tensors.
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

/// The metadata key of the note, stored with this tensor, that describes an optimiser's rules.
inline std::string note_key(const std::string& tensor) { return "weft.rules:" + tensor; }

/// Throws if the file name has the extension of another format.
void check_checkpoint_name(const std::string& path);

/// Throws unless `path` is a valid path in a Tree.
void check_path(std::string_view path);

/// Builds a Tree from (path, value) pairs, whose values are tensors, plain values or empty branches. It takes linear
/// time, unlike repeated calls of `Tree::set`. Throws if two have the same path.
Tree nest(const std::vector<Tree::Child>& ends);

/// The leaves of `like`, with their values read from `contents`. The file may lack those that are `optional`.
Leaves fill_leaves(const Contents& contents, const NamedLeaves& like, const io::LoadOptions& options,
                   const Flags& optional);

}  // namespace weft::detail
