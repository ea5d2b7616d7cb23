#pragma once

// Finds the tensors that a walk over a tree would miss. Left alone, such a tensor would come back from `grad` as its
// own gradient, and be left out of files. One that a value holds shows when the value is copied. One behind a pointer
// shows in the pointer's type.

#include <tuple>
#include <typeinfo>
#include <variant>

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

template <class T>
struct TreeTraits;

/// Where a field lies in its struct.
struct FieldExtent {
  const void* address;
  std::size_t size;
  std::size_t alignment;
};

template <class T>
FieldExtent extent_of(const T& field) {
  return {std::addressof(field), sizeof(T), alignof(T)};
}

/// The bytes of `whole` that are neither in one of `fields` nor mere padding. With `has_more`, a gap that
/// could be either counts as a field. It sorts `fields`.
std::string bytes_outside(const FieldExtent& whole, std::span<FieldExtent> fields, bool has_more);

enum class Hiding : std::uint8_t { plain_value, unlisted_field, pointer };

[[noreturn]] void throw_hidden_tensor(const std::type_info& type, Hiding hiding);

/// How many tensors a copy of `value` copies.
template <class T>
std::size_t tensors_inside(const T& value) {
  if constexpr (std::is_array_v<T>) {
    std::size_t total = 0;
    for (const auto& element : value) total += tensors_inside(element);
    return total;
  } else if constexpr (std::is_trivially_copyable_v<T> || !std::is_copy_constructible_v<T> ||
                       std::same_as<T, std::string>) {
    return 0;
  } else {
    const CopyCount count;
    static_cast<void>(T(value));
    return count.copies;
  }
}

/// Whether a `T` leads to a tensor through a pointer, within `Depth` levels. With `IsPointedTo`, holding one is enough.
template <class T, bool IsPointedTo = false, int Depth = 5>
consteval bool points_to_tensor();

/// Converts to any type that `points_to_tensor` is false for.
template <bool IsPointedTo, int Depth>
struct FieldWithoutTensor {
  template <class T>
    requires(!points_to_tensor<T, IsPointedTo, Depth>())
  operator T() const;
  template <class T>
    requires(points_to_tensor<T, IsPointedTo, Depth>())
  operator T() const = delete;
};

struct AnyField {
  template <class T>
  operator T() const;
};

template <class T, class Field, std::size_t... Index>
consteval bool takes_fields(std::index_sequence<Index...> /*count*/) {
  return requires { T{(static_cast<void>(Index), Field())...}; };
}

/// For an aggregate: some number of initialisers fits it, but not if they refuse to lead to a tensor.
template <class T, bool IsPointedTo, int Depth, std::size_t Count = 1>
consteval bool field_points_to_tensor() {
  constexpr std::size_t kMostFields = 24;
  constexpr std::make_index_sequence<Count> kCount;
  if constexpr (takes_fields<T, AnyField>(kCount) && !takes_fields<T, FieldWithoutTensor<IsPointedTo, Depth>>(kCount)) {
    return true;
  } else if constexpr (Count < std::min(kMostFields, sizeof(T))) {
    return field_points_to_tensor<T, IsPointedTo, Depth, Count + 1>();
  } else {
    return false;
  }
}

template <bool IsPointedTo, int Depth, template <class...> class List, class... Parts>
consteval bool part_points_to_tensor(const List<Parts...>* /*list*/) {
  return (points_to_tensor<Parts, IsPointedTo, Depth>() || ...);
}

/// Nothing says what a class derived from such a `T` holds, and models are often lists of them. Streams are excepted.
template <class T>
consteval bool may_derive_tensors() {
  if constexpr (std::is_class_v<T> && requires { sizeof(T); }) {
    return std::is_polymorphic_v<T> && !requires { typename T::char_type; };
  }
  return false;
}

/// Whether the aggregate `T` has more fields than the `Listed` ones. An array would count as several.
template <class T, class... Listed>
consteval bool has_more_fields() {
  if constexpr (std::is_aggregate_v<T> && !(std::is_array_v<Listed> || ...)) {
    return takes_fields<T, AnyField>(std::make_index_sequence<sizeof...(Listed) + 1>());
  }
  return false;
}

template <class Given, bool IsPointedTo, int Depth>
consteval bool points_to_tensor() {
  using T = std::remove_cv_t<std::remove_all_extents_t<std::remove_reference_t<Given>>>;
  if constexpr (Depth == 0 || !(std::is_pointer_v<T> || (std::is_class_v<T> && requires { sizeof(T); }))) {
    return false;
  } else if constexpr (std::is_pointer_v<T>) {
    return points_to_tensor<std::remove_pointer_t<T>, true, Depth - 1>();
  } else if constexpr (requires { typename T::element_type; }) {  // a smart pointer or a span
    return may_derive_tensors<typename T::element_type>() ||
           points_to_tensor<typename T::element_type, true, Depth - 1>();
  } else if constexpr (requires(const T& x) {
                         { x.get() } -> std::same_as<typename T::type&>;
                       }) {
    return points_to_tensor<typename T::type, true, Depth - 1>();
  } else if constexpr (requires { typename T::value_type; }) {
    return points_to_tensor<typename T::value_type, IsPointedTo, Depth - 1>();
  } else if constexpr (requires(const T* list) {
                         part_points_to_tensor<false, 0>(list);
                         requires requires { std::tuple_size<T>::value; } || requires { std::variant_size<T>::value; };
                       }) {
    return part_points_to_tensor<IsPointedTo, Depth - 1>(static_cast<const T*>(nullptr));
  } else if constexpr (IsPointedTo && requires(const T& x) { x.weft_fields(); }) {
    using Listed = decltype(std::declval<const T&>().weft_fields());
    return part_points_to_tensor<true, Depth - 1>(static_cast<const Listed*>(nullptr));
  } else if constexpr (IsPointedTo && !requires { typename TreeTraits<T>::Plain; }) {
    return true;
  } else if constexpr (std::is_aggregate_v<T> && !std::is_empty_v<T>) {
    return field_points_to_tensor<T, IsPointedTo, Depth - 1>();
  } else {
    return false;
  }
}

/// For a value that is not a tree.
template <class T>
void require_no_tensor(const T& value) {
  if (tensors_inside(value) > 0) throw_hidden_tensor(typeid(T), Hiding::plain_value);
  if constexpr (points_to_tensor<T>()) throw_hidden_tensor(typeid(T), Hiding::pointer);
}

}  // namespace weft::detail
