#include "tree/overwrite.hpp"

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "weft/tree/ties.hpp"

namespace weft::detail {

Tree following_ties(std::string_view caller, const Tree& before, Tree after, WholeTie whole) {
  struct Places {
    std::vector<std::string> kept;
    std::vector<std::string> written;
  };
  const auto is_same = [](const Tensor& a, const Tensor& b) {
    return tie_of(a) == tie_of(b) && TensorAccess::pointer(a) == TensorAccess::pointer(b);
  };
  std::map<std::uint64_t, Places> ties;
  for (const auto& [path, old] : before.leaves()) {
    if (tie_of(old) == 0 || !after.contains(path) || !after[path].is_tensor()) continue;
    Places& places = ties[tie_of(old)];
    (is_same(after.at(path), old) ? places.kept : places.written).push_back(path);
  }

  for (const auto& [tie, places] : ties) {
    if (places.written.empty() || (places.kept.empty() && (whole == WholeTie::goes || places.written.size() == 1)))
      continue;
    const Tensor value = after.at(places.written[0]);
    const Tensor shared = tie_of(value) != 0 ? value : tied(value);
    for (const std::string& path : places.written) {
      if (!is_same(after.at(path), value)) {
        fail("{}: \"{}\" and \"{}\" get different tensors, but are tied. Use untied first.", caller, places.written[0],
             path);
      }
      TreeAccess::make_way(after, path) = shared;
    }
    for (const std::string& path : places.kept) TreeAccess::make_way(after, path) = shared;
  }
  return after;
}

}  // namespace weft::detail
