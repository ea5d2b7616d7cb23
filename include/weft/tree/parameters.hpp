#pragma once

// A tree's parameters are its floating and complex tensors, but for those that WEFT_TRAINABLE leaves out. Tied ones
// count once. These functions treat them as one vector, without building it.

#include "weft/ops/operand.hpp"
#include "weft/tree/named.hpp"

namespace weft {

namespace detail {

std::vector<std::pair<std::string, Tensor>> named_parameters(const NamedLeaves& tree);
Leaves parameters(const NamedLeaves& tree);
std::int64_t count_elements(const Leaves& leaves);
DType promoted_dtype(const Leaves& leaves);
Leaves add_parameters(const NamedLeaves& a, const NamedLeaves& b, const Operand* factor);
Leaves scale_parameters(const NamedLeaves& tree, const Operand& factor);
Tensor dot_parameters(const NamedLeaves& a, const NamedLeaves& b);
Tensor joint_norm(const Leaves& leaves, double ord);
Tensor all_finite_leaves(const Leaves& leaves);

}  // namespace detail

/// The parameters, in the order of the fields.
template <class T>
std::vector<Tensor> trainables(const T& tree) {
  return detail::parameters(detail::named_leaves(tree));
}

template <class T>
std::vector<std::pair<std::string, Tensor>> trainables_with_paths(const T& tree) {
  return detail::named_parameters(detail::named_leaves(tree));
}

/// The number of elements in the parameters.
template <class T>
std::int64_t parameter_count(const T& tree) {
  return detail::count_elements(trainables(tree));
}

/// The number of elements in all tensors, parameters or not.
template <class T>
std::int64_t element_count(const T& tree) {
  return detail::count_elements(detail::flatten(tree));
}

/// The dtype that the parameters promote to. Without any it is float16, which widens no other.
template <class T>
DType parameter_dtype(const T& tree) {
  return detail::promoted_dtype(trainables(tree));
}

/// a + b, or a + factor b. The parameters keep their dtypes, and all else is that of `a`.
template <class T>
T tree_add(const T& a, const T& b) {
  return detail::unflatten(a, detail::add_parameters(detail::named_leaves(a), detail::named_leaves(b), nullptr));
}
template <class T>
T tree_add(const T& a, const T& b, const Operand& factor) {
  return detail::unflatten(a, detail::add_parameters(detail::named_leaves(a), detail::named_leaves(b), &factor));
}

template <class T>
T tree_scale(const T& tree, const Operand& factor) {
  return detail::unflatten(tree, detail::scale_parameters(detail::named_leaves(tree), factor));
}

/// The sum of conj(a) b.
template <class T>
Tensor tree_dot(const T& a, const T& b) {
  return detail::dot_parameters(detail::named_leaves(a), detail::named_leaves(b));
}

/// As `linalg::norm`, with its `ord`.
template <class T>
Tensor tree_norm(const T& tree, double ord = 2) {
  return detail::joint_norm(trainables(tree), ord);
}

/// One bool: whether no tensor, parameter or not, holds an infinity or a NaN.
template <class T>
Tensor all_finite(const T& tree) {
  return detail::all_finite_leaves(detail::flatten(tree));
}

}  // namespace weft
