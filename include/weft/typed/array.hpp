#pragma once

// Tensors with their sizes in their type, so that a wrong shape does not compile. Each op calls the op on Tensors.

#include <algorithm>

#include "weft/typed/value.hpp"

namespace weft::typed {

/// A result is a Constant only if all of its operands are.
enum class Kind : std::uint8_t { constant, variable };

template <Kind K, std::int64_t... Sizes>
class Array;

/// It has gradients: from `backward`, and as a parameter of any tree that holds it.
template <std::int64_t... Sizes>
using Variable = Array<Kind::variable, Sizes...>;

/// It has no `backward`, and is no parameter of a tree that holds it.
template <std::int64_t... Sizes>
using Constant = Array<Kind::constant, Sizes...>;

/// A Variable or a Constant.
template <class T>
concept Typed = requires { typename T::WeftTyped; };

}  // namespace weft::typed

namespace weft::detail {

struct TypedAccess {
  static auto& value(auto& array) { return array.value_; }

  template <typed::Typed T>
  static T make(TypedValue value) {
    require_sizes(value.tensor(), T::weft_sizes);
    T array;
    array.value_ = std::move(value);
    return array;
  }
};

template <typed::Kind K, Sizes S, std::size_t... Axis>
auto array_with(std::index_sequence<Axis...> /*axes*/) -> typed::Array<K, S[Axis]...>;

/// The type of a result with the sizes `S`.
template <Sizes S, typed::Typed... Operands>
using TypedResult =
    decltype(array_with<(Operands::is_variable || ...) ? typed::Kind::variable : typed::Kind::constant, S>(
        std::make_index_sequence<static_cast<std::size_t>(S.rank)>()));

/// `x`, which an op on Tensors made of `operands`, with its type.
template <Sizes S, typed::Typed... Operands>
TypedResult<S, Operands...> typed_result(Tensor x, const Operands&... operands) {
  using Result = TypedResult<S, Operands...>;
  const std::uint64_t last_cut = std::max({std::uint64_t{0}, TypedAccess::value(operands).last_cut()...});
  return TypedAccess::make<Result>(Result::is_variable ? TypedValue::result(std::move(x), last_cut)
                                                       : TypedValue::constant(std::move(x)));
}

}  // namespace weft::detail

namespace weft::typed {

/// What one backward pass found.
class Gradients {
 public:
  /// Zeros where the result does not depend on `variable`.
  template <std::int64_t... Sizes>
  Constant<Sizes...> operator[](const Variable<Sizes...>& variable) const {
    return Constant<Sizes...>(detail::TypedAccess::value(variable).gradient(found_, result_));
  }

  /// The gradient of a tree, such as a layer, for `optim::update`. It is zeros in all but its trainable Variables.
  template <detail::IsTree T>
    requires(!Typed<T>)
  T operator[](const T& tree) const {
    Collector collector{*this, detail::trainable_flags(tree)};
    detail::walk(tree, collector);
    return detail::unflatten(tree, collector.gradients);
  }

 private:
  template <Kind, std::int64_t...>
  friend class Array;

  struct Collector {
    const Gradients& pass;
    detail::Flags trains;
    detail::Leaves leaves{};
    detail::Leaves gradients{};
    detail::Ties ties{};

    bool is_new(const Tensor& place) { return ties.collect(place, leaves) == gradients.size(); }
    void value(const auto& /*value*/) {}
    void leaf(const Tensor& place) {
      if (is_new(place)) gradients.push_back(zeros_like(place));
    }
    void child(const auto& /*name*/, const auto& tree, bool /*trains*/ = true) { detail::walk(tree, *this); }
    void typed_variable(const detail::TypedValue& variable) {
      const Tensor place = variable.leaf();
      if (!is_new(place)) return;
      gradients.push_back(trains[gradients.size()] ? variable.gradient(pass.found_, pass.result_) : zeros_like(place));
    }
  };

  Gradients(const detail::TypedValue& result, const Tensor& seed)
      : found_(weft::gradients(result.tensor(), {.seed = seed})),
        result_(detail::TypedValue::result({}, result.last_cut())) {}

  weft::Gradients found_;
  detail::TypedValue result_;
};

template <Kind K, std::int64_t... Sizes>
class Array {
  static_assert(((Sizes >= 0 || Sizes == dynamic) && ...), "A size must be typed::dynamic, or not negative.");
  static_assert(sizeof...(Sizes) <= kMaxRank, "A tensor has at most kMaxRank axes.");

 public:
  using WeftTyped = void;
  static constexpr detail::Sizes weft_sizes{Sizes...};

  static constexpr bool is_variable = K == Kind::variable;
  static constexpr int rank = sizeof...(Sizes);
  static constexpr std::array<std::int64_t, sizeof...(Sizes)> sizes{Sizes...};

  /// It holds nothing yet.
  Array() = default;
  /// Throws unless the shape fits. A Variable that is made here is a new one, which `backward` reports on.
  explicit Array(const Tensor& x)
      : value_(is_variable ? detail::TypedValue::variable(detail::require_sizes(x, weft_sizes))
                           : detail::TypedValue::constant(detail::require_sizes(x, weft_sizes))) {}
  /// The same tensor. A fixed size becomes dynamic by itself. The other way is explicit, and checked when it runs.
  template <std::int64_t... Others>
    requires(detail::may_equal(detail::Sizes{Others...}, weft_sizes))
  explicit(!detail::always_fits(detail::Sizes{Others...}, weft_sizes)) Array(const Array<K, Others...>& other)
      : value_(detail::TypedAccess::value(other)) {
    detail::require_sizes(tensor(), weft_sizes);
  }

  const Tensor& tensor() const { return value_.tensor(); }
  const Shape& shape() const { return tensor().shape(); }
  DType dtype() const { return tensor().dtype(); }

  template <Element T>
  T item() const
    requires((Sizes == 1 || Sizes == dynamic) && ...)
  {
    return tensor().template item<T>();
  }
  template <Element T>
  std::vector<T> to_vector() const {
    return tensor().template to_vector<T>();
  }

  Array to(DType dtype) const { return detail::typed_result<weft_sizes>(tensor().to(dtype), *this); }

  /// The same values, as a constant to every derivative.
  Constant<Sizes...> freeze() const { return Constant<Sizes...>(weft::stop_gradient(tensor())); }
  /// The same values, as a new Variable.
  Variable<Sizes...> unfreeze() const { return Variable<Sizes...>(tensor()); }

  /// The gradients of the sum of its elements, or of their sum when weighted by `seed`.
  Gradients backward() const
    requires is_variable
  {
    return {value_, weft::ones_like(tensor())};
  }
  Gradients backward(const Constant<Sizes...>& seed) const
    requires is_variable
  {
    return {value_, seed.tensor()};
  }

  friend std::ostream& operator<<(std::ostream& out, const Array& x) { return out << x.tensor(); }

 private:
  friend struct detail::TypedAccess;

  detail::TypedValue value_ = is_variable ? detail::TypedValue::empty_variable() : detail::TypedValue();
};

}  // namespace weft::typed

namespace weft::detail {

template <typed::Kind K, std::int64_t... S>
struct TreeTraits<typed::Array<K, S...>> {
  template <class A>
  static void walk(A& array, auto& visitor) {
    auto& value = TypedAccess::value(array);
    if constexpr (A::is_variable && requires { visitor.typed_variable(value); }) {
      visitor.typed_variable(value);
    } else if constexpr (std::is_const_v<A>) {
      const Tensor leaf = value.read_leaf();
      visitor.child("", leaf, A::is_variable);
    } else {
      const Tensor before = value.leaf();
      Tensor after = before;
      visitor.child("", after, A::is_variable);
      if (after.defined()) require_sizes(after, A::weft_sizes);
      value.replace_leaf(before, after);
    }
  }
};

}  // namespace weft::detail
