#pragma once

// Tensors to and from Eigen's dense matrices and arrays. Element (i, j) is the same on both sides, in either storage
// order. A type that is a vector at compile time has one axis, and any other has two.

#include <Eigen/Core>

#include "weft/tensor/view.hpp"

namespace weft {

namespace detail {

template <class T>
void accept_dense(const Eigen::DenseBase<T>&);
template <class T>
void accept_plain(const Eigen::PlainObjectBase<T>&);
template <class T, int Options, class Stride>
void accept_const_ref(const Eigen::Ref<const T, Options, Stride>&);

template <class T>
concept EigenDense = requires(const T& x) { accept_dense(x); } && Element<typename std::remove_cvref_t<T>::Scalar>;
template <class T>
concept EigenInMemory = EigenDense<T> && (std::remove_cvref_t<T>::Flags & Eigen::DirectAccessBit) != 0;
/// The elements may end with the object. A Ref to const holds those of an expression that it was given.
template <class T>
concept EigenHolder = requires(const T& x) { accept_plain(x); } || requires(const T& x) { accept_const_ref(x); };

template <class T>
Tensor view_eigen(const T& x, const std::shared_ptr<const void>& owner) {
  constexpr bool kIsVector = T::IsVectorAtCompileTime;
  return borrow("view",
                {x.data(), dtype_of<typename T::Scalar>, kIsVector ? Shape{x.size()} : Shape{x.rows(), x.cols()},
                 kIsVector ? Shape{x.innerStride()} : Shape{x.rowStride(), x.colStride()}, owner, owner != nullptr});
}

/// Throws unless a `Plain` can have `shape`.
template <class Plain>
void check_eigen_shape(const Shape& shape) {
  const Shape wanted = Plain::IsVectorAtCompileTime
                           ? Shape{int{Plain::SizeAtCompileTime}}
                           : Shape{int{Plain::RowsAtCompileTime}, int{Plain::ColsAtCompileTime}};
  const auto fits = [](std::int64_t size, std::int64_t fixed) { return fixed == Eigen::Dynamic || size == fixed; };
  if (std::ranges::equal(shape, wanted, fits)) return;
  throw Error("to_eigen: the tensor has shape " + to_string(shape) + ", but the Eigen type needs " + to_string(wanted) +
              ", where -1 is any size. Reshape the tensor, or name another type.");
}

}  // namespace detail

/// A view of a matrix, or of a block, a Map, a Ref or a transpose, with no copy. The matrix must outlive it and not be
/// resized. A temporary matrix or an arithmetic expression does not compile: give those to `from_eigen`.
template <detail::EigenInMemory T>
  requires(std::is_lvalue_reference_v<T> || !detail::EigenHolder<T>)
Tensor view(T&& x) {
  return detail::view_eigen(x, nullptr);
}

/// A tensor with elements of its own. An expression is evaluated, a matrix is copied, and a temporary one is moved.
template <detail::EigenDense T>
Tensor from_eigen(T&& x) {
  const auto plain = std::make_shared<const typename std::remove_cvref_t<T>::PlainObject>(std::forward<T>(x));
  return detail::view_eigen(*plain, plain);
}

/// A read-only Map that keeps a tensor's elements alive.
template <class Plain>
class EigenMap : public Eigen::Map<const Plain, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> {
 public:
  explicit EigenMap(detail::HostElements elements)
      : EigenMap::Map(map_of(elements)), owner_(std::move(elements.owner)) {}

 private:
  static typename EigenMap::Map map_of(const detail::HostElements& elements) {
    const auto* first = static_cast<const typename Plain::Scalar*>(elements.first);
    const Shape& shape = elements.shape;
    const Shape& strides = elements.strides;
    if constexpr (Plain::IsVectorAtCompileTime) {
      return {first, shape[0], {shape[0] * strides[0], strides[0]}};
    } else {
      return {first, shape[0], shape[1], {strides[Plain::IsRowMajor ? 0 : 1], strides[Plain::IsRowMajor ? 1 : 0]}};
    }
  }

  std::shared_ptr<const void> owner_;
};

/// `x` as a Map of `Plain`, such as `Eigen::MatrixXd` or `Eigen::Vector3f`. It copies only to change the dtype or the
/// device, or if `x` is broadcast or flipped.
template <class Plain>
EigenMap<Plain> to_eigen(const Tensor& x) {
  detail::check_eigen_shape<Plain>(x.shape());
  return EigenMap<Plain>(detail::lend("to_eigen", x.to(Device::cpu()).to(dtype_of<typename Plain::Scalar>)));
}

}  // namespace weft
