#include "weft/transform/flat.hpp"

#include "core/fail.hpp"

namespace weft::detail {

void require_alike(std::string_view what, const Signature& first, const Signature& second) {
  const Leaves others = aligned(what, first.named, second.named);
  for (std::size_t index = 0; index < others.size(); ++index) {
    const Tensor& a = first.named.leaves[index];
    const Tensor& b = others[index];
    if (a.shape() == b.shape() && a.dtype() == b.dtype()) continue;
    const std::string& path = first.named.paths[index];
    fail("{}, but{} the first is {} and the second is {}.", what, path.empty() ? "" : fmt::format(" at \"{}\"", path),
         a.spec(), b.spec());
  }
  if (first.named.places != second.named.places) fail("{}, but their names are in different orders.", what);
  if (first.structure != second.structure) {
    fail("{}, but they differ in a value that is not a tensor. Hold what changes in a tensor.", what);
  }
}

}  // namespace weft::detail
