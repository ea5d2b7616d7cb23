#include "weft/tree/parameters.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/norm.hpp"

namespace weft::detail {

namespace {

/// Calls `f(leaf, its partner in b)` for each parameter of `a`.
void for_each_pair(std::string_view caller, const NamedLeaves& a, const NamedLeaves& b, const auto& f) {
  const Leaves partners = aligned(caller, a, b);
  for (std::size_t leaf = 0; leaf < partners.size(); ++leaf) {
    if (!a.is_parameter(leaf)) continue;
    if (a.leaves[leaf].shape() != partners[leaf].shape()) {
      fail("{}: the trees differ at \"{}\". There the first has {}, and the second has {}.", caller, a.paths[leaf],
           a.leaves[leaf].spec(), partners[leaf].spec());
    }
    f(leaf, partners[leaf]);
  }
}

void require_one_number(std::string_view caller, const Operand& factor) {
  if (factor.tensor() == nullptr || factor.tensor()->rank() == 0) return;
  fail("{}: the factor must have shape [], but has shape {}.", caller, factor.tensor()->shape());
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> named_parameters(const NamedLeaves& tree) {
  std::vector<std::pair<std::string, Tensor>> found;
  for (std::size_t leaf = 0; leaf < tree.leaves.size(); ++leaf) {
    if (tree.is_parameter(leaf)) found.emplace_back(tree.paths[leaf], tree.leaves[leaf]);
  }
  return found;
}

Leaves parameters(const NamedLeaves& tree) {
  Leaves found;
  for (const auto& [path, leaf] : named_parameters(tree)) found.push_back(leaf);
  return found;
}

std::int64_t count_elements(const Leaves& leaves) {
  std::int64_t count = 0;
  for (const Tensor& leaf : leaves) count += leaf.defined() ? leaf.size() : 0;
  return count;
}

DType promoted_dtype(const Leaves& leaves) {
  DType dtype = leaves.empty() ? DType::f16 : leaves[0].dtype();
  for (const Tensor& leaf : leaves) dtype = result_type(dtype, leaf.dtype());
  return dtype;
}

Leaves add_parameters(const NamedLeaves& a, const NamedLeaves& b, const Operand* factor) {
  if (factor != nullptr) require_one_number("tree_add", *factor);
  Leaves sums = a.leaves;
  for_each_pair("tree_add", a, b, [&](std::size_t leaf, const Tensor& other) {
    sums[leaf] = (sums[leaf] + (factor != nullptr ? widened(other) * *factor : other)).to(sums[leaf].dtype());
  });
  return sums;
}

Leaves scale_parameters(const NamedLeaves& tree, const Operand& factor) {
  require_one_number("tree_scale", factor);
  Leaves scaled = tree.leaves;
  for (std::size_t leaf = 0; leaf < scaled.size(); ++leaf) {
    if (tree.is_parameter(leaf)) scaled[leaf] = (widened(scaled[leaf]) * factor).to(scaled[leaf].dtype());
  }
  return scaled;
}

Tensor dot_parameters(const NamedLeaves& a, const NamedLeaves& b) {
  Leaves terms;
  for_each_pair("tree_dot", a, b, [&](std::size_t leaf, const Tensor& other) {
    terms.push_back(sum(conj(widened(a.leaves[leaf])) * other));
  });
  return terms.empty() ? zeros({}) : add_all(terms);
}

Tensor joint_norm(const Leaves& leaves, double ord) {
  Leaves norms;
  for (const Tensor& leaf : leaves) {
    if (leaf.size() > 0) norms.push_back(linalg::norm(widened(leaf), every_axis(leaf), {.ord = ord}));
  }
  if (norms.empty()) return zeros({});
  return ord == 0 ? add_all(norms) : linalg::norm(stack(norms), 0, {.ord = ord});
}

Tensor all_finite_leaves(const Leaves& leaves) {
  Tensor is_finite = scalar(true);
  for (const Tensor& leaf : leaves) {
    if (is_inexact(leaf.dtype())) is_finite = is_finite && all(isfinite(leaf));
  }
  return is_finite;
}

}  // namespace weft::detail
