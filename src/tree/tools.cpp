#include "weft/tree/tools.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "tensor/node.hpp"

namespace weft::detail {

Tensor stop_gradient_leaf(const Tensor& x) { return without_gradient(x); }

Leaves cast_leaves(Leaves leaves, DType dtype) {
  if (!is_inexact(dtype)) fail("cast: the dtype must be floating or complex, but is {}. Use tree_map for that.", dtype);
  for (Tensor& leaf : leaves) {
    if (is_inexact(leaf.dtype())) leaf = leaf.to(is_complex(leaf.dtype()) ? result_type(dtype, DType::c64) : dtype);
  }
  return leaves;
}

Leaves structure_leaves(const NamedLeaves& tree, StructureOptions options) {
  Leaves placeholders;
  for (const Tensor& leaf : tree.leaves) {
    Spec spec = leaf.spec();
    if (!options.batch && spec.shape.empty()) {
      fail("structure: \"{}\" has shape [], so it has no batch axis.", tree.paths[placeholders.size()]);
    }
    if (!options.batch) spec.shape = splice(spec.shape, 0, 1, {});
    placeholders.push_back(placeholder(spec));
  }
  return placeholders;
}

Device device_of(const Leaves& leaves) { return common_device("get_device", leaves); }

}  // namespace weft::detail
