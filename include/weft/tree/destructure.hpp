#pragma once

// A model's parameters as one vector, and back. Both ways are linear maps in ordinary ops, so they work under every
// transform, and their derivatives are exact at every order.

#include "weft/tree/named.hpp"

namespace weft {

/// Where one parameter lies in the flat vector, in row-major order.
struct Segment {
  std::string path;
  std::int64_t offset;
  std::int64_t size;
  Shape shape;
  DType dtype;

  bool operator==(const Segment&) const = default;
};

namespace detail {

/// A flat vector's layout. Copies share it.
class FlatLayout {
 public:
  explicit FlatLayout(const NamedLeaves& tree);

  std::int64_t size() const;
  const std::vector<Segment>& segments() const;
  const Segment& segment(std::string_view path) const;
  std::string to_string(const std::type_info& type) const;

  /// (the flat vector, the leaves that are not in it).
  std::pair<Tensor, Leaves> join(const Leaves& leaves) const;
  Leaves split(const Tensor& flat, const Leaves& others) const;

  bool operator==(const FlatLayout& other) const;

 private:
  struct Content;
  std::shared_ptr<const Content> content_;
};

}  // namespace detail

template <class T>
class Restructure;

/// (the parameters of `model`, joined in the order of its fields; the function that builds a model from such a vector).
/// The vector has the dtype that the parameters promote to, and holds tied ones once.
template <class T>
std::pair<Tensor, Restructure<T>> destructure(const T& model) {
  const detail::NamedLeaves named = detail::named_leaves(model);
  const detail::FlatLayout layout(named);
  auto [flat, others] = layout.join(named.leaves);
  return {std::move(flat), Restructure<T>(detail::skeleton(model), layout, std::move(others))};
}

/// Keeps all of a model but its parameters. It is a tree, so it can pass into and out of `jit`.
template <class T>
class Restructure {
 public:
  /// The model, with views of `flat` for its parameters. Each is converted if its dtype was another, and one that was
  /// real takes the real part.
  T operator()(const Tensor& flat) const { return detail::unflatten(skeleton_, layout_.split(flat, others_)); }

  /// Builds the model, and calls it on `x`.
  template <class X>
    requires std::invocable<const T&, const X&>
  auto operator()(const X& x, const Tensor& flat) const {
    return (*this)(flat)(x);
  }

  /// The length of the vector.
  std::int64_t size() const { return layout_.size(); }
  /// In order. A tied parameter has the first of its paths.
  const std::vector<Segment>& segments() const { return layout_.segments(); }
  /// By any of its paths.
  const Segment& segment(std::string_view path) const { return layout_.segment(path); }

  /// The model's type and size, then a line per segment.
  friend std::string to_string(const Restructure& rebuild) { return rebuild.layout_.to_string(typeid(T)); }
  friend std::ostream& operator<<(std::ostream& out, const Restructure& rebuild) { return out << to_string(rebuild); }

 private:
  friend std::pair<Tensor, Restructure> destructure<T>(const T& model);
  friend struct detail::TreeTraits<Restructure>;

  Restructure(T skeleton, detail::FlatLayout layout, detail::Leaves others)
      : skeleton_(std::move(skeleton)), layout_(std::move(layout)), others_(std::move(others)) {}

  T skeleton_;
  detail::FlatLayout layout_;
  detail::Leaves others_;
};

template <class T>
struct detail::TreeTraits<Restructure<T>> {
  static void walk(auto& rebuild, auto& visitor) {
    visitor.value(rebuild.layout_);
    visit_tree(
        std::as_const(rebuild.skeleton_), [](const Tensor&, bool) {}, [&](const auto& value) { visitor.value(value); });
    visitor.child("", rebuild.others_, false);
  }
};

}  // namespace weft
