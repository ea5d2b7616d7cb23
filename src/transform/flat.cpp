#include "weft/transform/flat.hpp"

#include "core/fail.hpp"

namespace weft::detail {

void require_alike(std::string_view what, const Signature& first, const Signature& second) {
  require_same_paths(what, first.paths, second.paths);
  for (std::size_t index = 0; index < first.paths.size(); ++index) {
    const Tensor& a = first.leaves[index];
    const Tensor& b = second.leaves[index];
    if (a.shape() == b.shape() && a.dtype() == b.dtype()) continue;
    const std::string& path = first.paths[index];
    fail("{}, but{} the first is {} and the second is {}.", what, path.empty() ? "" : fmt::format(" at \"{}\"", path),
         a.spec(), b.spec());
  }
  if (first.structure != second.structure) {
    fail("{}, but they differ in a value that is not a tensor. Hold what changes in a tensor.", what);
  }
}

}  // namespace weft::detail
