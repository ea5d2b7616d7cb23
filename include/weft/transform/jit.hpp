#pragma once

#include <typeindex>

#include "weft/transform/flat.hpp"

namespace weft {

struct JitStats {
  /// How many times the function has been traced, not counting the checks of a cached trace.
  std::size_t traces = 0;
  /// The signatures now cached: at most 64, the least recently used leaving first.
  std::size_t cached = 0;
  /// The kernels and the bytes of scratch memory in the plan compiled last.
  std::size_t kernels = 0;
  std::size_t arena_bytes = 0;
  /// What differed from the call before, the last time that a second trace was needed.
  std::string retrace_reason;
};

namespace detail {

/// A function's result: its tensors, and the rest of it to put them back in.
struct FlatResult {
  Leaves leaves;
  std::shared_ptr<const void> skeleton;
};

/// What `jit` needs to know of a call.
struct FlatCall {
  std::type_index types;
  Leaves leaves{};
  std::vector<Structure> structures{};  // one per argument
  /// Gives the function, bound to copies of the arguments that hold these leaves.
  std::function<std::function<FlatResult()>(const Leaves&)> bind{};
  std::function<std::vector<std::string>()> paths{};
};

/// A call of `f` on copies of `args` that hold `leaves`.
template <class F, class... Args>
auto bind_leaves(const F& f, [[maybe_unused]] std::span<const Tensor> leaves, const Args&... args) {
  // The braces fix the order in which the arguments take their leaves.
  std::tuple<std::decay_t<const Args>...> rebuilt{unflatten_next<std::decay_t<const Args>>(args, leaves)...};
  return [&f, rebuilt = std::move(rebuilt)]() -> FlatResult {
    auto result = std::apply(f, rebuilt);
    Leaves outputs = flatten(result);
    return {std::move(outputs), std::make_shared<decltype(result)>(skeleton(std::move(result)))};
  };
}

template <class F, class... Args>
concept FunctionTakesTheseArguments = std::is_invocable_v<const F&, const Args&...>;

class TraceCache;

/// The traces and plans of one jitted function. Copies share them.
class JitCache {
 public:
  JitCache();
  explicit JitCache(std::shared_ptr<TraceCache> traces) : traces_(std::move(traces)) {}

  template <class F, class... Args>
  ResultOf<F, Args...> operator()(const F& f, const Args&... args) const {
    FlatCall flat{typeid(std::tuple<std::decay_t<const Args>...>)};
    flat.structures.reserve(sizeof...(Args));
    (flatten<std::decay_t<const Args>>(args, flat.leaves, flat.structures.emplace_back()), ...);
    const auto bind = [&](const Leaves& leaves) { return bind_leaves(f, leaves, args...); };
    const auto paths = [&] { return named_leaves(pack(args...)).paths; };
    flat.bind = std::cref(bind);
    flat.paths = std::cref(paths);
    const FlatResult result = call(flat);
    return unflatten(*static_cast<const ResultOf<F, Args...>*>(result.skeleton.get()), result.leaves);
  }

  void clear() const;
  JitStats stats() const;

 private:
  FlatResult call(const FlatCall& call) const;

  std::shared_ptr<TraceCache> traces_;
};

}  // namespace detail

/// What `jit` returns. It may be called from several threads, and copies share one cache.
template <class F>
class Jitted {
 public:
  explicit Jitted(F f) : f_(std::move(f)) {}

  template <class... Args>
    requires detail::FunctionTakesTheseArguments<F, Args...>
  auto operator()(const Args&... args) const {
    return cache_(f_, args...);
  }

  /// Frees the traces and plans, and the tensors that they captured. Calls in progress are not disturbed.
  void clear_cache() const { cache_.clear(); }
  JitStats stats() const { return cache_.stats(); }

 private:
  F f_;
  detail::JitCache cache_;
};

/// Traces `f` once per signature (the Specs of the tensors, and the values of everything else), compiles the trace,
/// and from then on replays it. It traces again after a Tensor that `f` captured has been assigned to. It also does so
/// at the 2nd, 4th, 8th, ... call, and throws if `f` then computes something else, as with a captured number that has
/// changed. Pass what changes as an argument.
template <class F = Tensor (*)(const Tensor&)>
Jitted<F> jit(F f) {
  return Jitted<F>(std::move(f));
}

}  // namespace weft
