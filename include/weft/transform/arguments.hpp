#pragma once

// Derivatives in other arguments than the first: `grad<1>(f)` is in the second, and `jacobian<0, 1>(f)` gives a tuple
// with one Jacobian for each of the first two. The function keeps its order of arguments.

#include "weft/transform/jacobian.hpp"

namespace weft {

namespace detail {

/// Argument number `Position`: from `chosen` if it is among the `Chosen`, and otherwise `given`.
template <std::size_t Position, std::size_t... Chosen>
const auto& argument_at(const auto& chosen, const auto& given) {
  constexpr std::array kChosen{Chosen...};
  constexpr std::size_t kPlace = std::find(kChosen.begin(), kChosen.end(), Position) - kChosen.begin();
  if constexpr (kPlace == kChosen.size()) {
    return given;
  } else if constexpr (kChosen.size() == 1) {
    return chosen;
  } else {
    return std::get<kPlace>(chosen);
  }
}

/// `transform` takes a function of one argument, which is the chosen one or a tuple of them.
template <std::size_t... Chosen, class Transform, class F>
auto in_arguments(Transform transform, F f) {
  static_assert(std::ranges::is_sorted(std::array{Chosen...}, std::less_equal()),
                "The numbers of the arguments must rise.");
  return [transform, f = std::move(f)]<class... Args>(const Args&... args) {
    static_assert(((Chosen < sizeof...(Args)) && ...), "The call has no argument with this number. They count from 0.");
    const auto of_chosen = [&](const auto& chosen) {
      return [&]<std::size_t... Positions>(std::index_sequence<Positions...>) {
        return std::invoke(f, argument_at<Positions, Chosen...>(chosen, args)...);
      }(std::index_sequence_for<Args...>());
    };
    const auto all = std::tie(args...);
    if constexpr (sizeof...(Chosen) == 1) {
      return transform(of_chosen)(std::get<Chosen>(all)...);
    } else {
      return transform(of_chosen)(pack(std::get<Chosen>(all)...));
    }
  };
}

}  // namespace detail

template <std::size_t First, std::size_t... Rest, class F>
auto grad(F f) {
  return detail::in_arguments<First, Rest...>([](const auto& g) { return grad(g); }, std::move(f));
}

template <std::size_t First, std::size_t... Rest, class F>
auto value_and_grad(F f) {
  return detail::in_arguments<First, Rest...>([](const auto& g) { return value_and_grad(g); }, std::move(f));
}

template <std::size_t First, std::size_t... Rest, class F>
auto jacobian(F f, JacobianOptions options = {}) {
  return detail::in_arguments<First, Rest...>([options](const auto& g) { return jacobian(g, options); }, std::move(f));
}

template <std::size_t First, std::size_t... Rest, class F>
auto value_and_jacobian(F f, JacobianOptions options = {}) {
  const auto transform = [options](const auto& g) { return value_and_jacobian(g, options); };
  return detail::in_arguments<First, Rest...>(transform, std::move(f));
}

/// For several arguments, the blocks come as a Tree. The one under "0.1" is in the first two that are chosen.
template <std::size_t First, std::size_t... Rest, class F>
auto hessian(F f, JacobianOptions options = {.mode = Mode::forward}) {
  return detail::in_arguments<First, Rest...>([options](const auto& g) { return hessian(g, options); }, std::move(f));
}

}  // namespace weft
