#pragma once

// A tree's leaves with their paths, for all that names them or brings two trees together.

#include <typeinfo>

#include "weft/tree/flatten.hpp"

namespace weft::detail {

struct NamedLeaves {
  struct Place {
    std::string path;
    std::size_t leaf;
    bool operator==(const Place&) const = default;
  };

  /// Whether a leaf is trainable, and floating or complex.
  bool is_parameter(std::size_t leaf) const {
    return is_trainable[leaf] && leaves[leaf].defined() && is_inexact(leaves[leaf].dtype());
  }
  /// Null if no tensor is there.
  const Place* find(std::string_view path) const;
  /// Throws, with what is there instead, if no tensor is at `path`.
  std::size_t leaf_at(std::string_view caller, std::string_view path) const;

  std::vector<Place> places;
  // These have one item per leaf. Its path is that of its first place.
  Leaves leaves;
  std::vector<std::string> paths;
  Flags is_trainable;
};

/// Appends a name to a path. An empty name adds no level.
void extend_path(std::string& path, std::string_view name);
void extend_path(std::string& path, std::int64_t position);
void extend_path(std::string& path, Field field);

class Namer {
 public:
  void leaf(const Tensor& place);
  void value(const auto& /*value*/) {}
  template <class Name, class T>
  void child(const Name& name, const T& tree, bool trains = true) {
    const std::size_t length = path_.size();
    const bool outer = std::exchange(is_trainable_, is_trainable_ && trains);
    extend_path(path_, name);
    detail::walk(tree, *this);
    path_.resize(length);
    is_trainable_ = outer;
  }

  NamedLeaves named;

 private:
  Ties ties_;
  std::string path_;
  bool is_trainable_ = true;
};

template <class T>
NamedLeaves named_leaves(const T& tree) {
  Namer namer;
  detail::walk(tree, namer);
  return std::move(namer.named);
}

/// For each leaf of `first`, the position of the leaf that `second` has at the same path. The order of the paths may
/// differ. If the paths or the ties do, it throws with a path and both sides.
std::vector<std::size_t> match_leaves(std::string_view caller, const NamedLeaves& first, const NamedLeaves& second);

/// The leaves of `second`, in the order of those of `first`.
Leaves aligned(std::string_view caller, const NamedLeaves& first, const NamedLeaves& second);

/// Whether `path` is `branch`, or lies below it.
bool is_within(std::string_view path, std::string_view branch);

std::string full_type_name(const std::type_info& type);
/// Without namespaces or template arguments.
std::string type_name(const std::type_info& type);

}  // namespace weft::detail
