#pragma once

#include <typeindex>

#include "weft/transform/flat.hpp"

namespace weft {

struct JitStats {
  /// How many times the function has been traced.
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
  std::function<FlatResult(const Leaves&)> trace{};
  std::function<std::vector<std::string>()> paths{};
};

/// Calls `f` on copies of `args` that hold `leaves`.
template <class F, class... Args>
FlatResult call_with_leaves(const F& f, [[maybe_unused]] std::span<const Tensor> leaves, const Args&... args) {
  // The braces fix the order in which the arguments take their leaves.
  const std::tuple<std::decay_t<const Args>...> rebuilt{unflatten_next<std::decay_t<const Args>>(args, leaves)...};
  auto result = std::apply(f, rebuilt);
  Leaves outputs = flatten(result);
  return {std::move(outputs), std::make_shared<decltype(result)>(skeleton(std::move(result)))};
}

/// The traces and plans of one jitted function. Copies share them.
class JitCache {
 public:
  JitCache();
  FlatResult call(const FlatCall& call) const;
  void clear() const;
  JitStats stats() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// What `jit` returns. It may be called from several threads, and copies share one cache.
template <class F>
class Jitted {
 public:
  explicit Jitted(F f) : f_(std::move(f)) {}

  template <class... Args>
  detail::ResultOf<F, Args...> operator()(const Args&... args) const {
    detail::FlatCall call{typeid(std::tuple<std::decay_t<const Args>...>)};
    call.structures.reserve(sizeof...(Args));
    (detail::flatten<std::decay_t<const Args>>(args, call.leaves, call.structures.emplace_back()), ...);
    const auto trace = [&](const detail::Leaves& leaves) { return detail::call_with_leaves(f_, leaves, args...); };
    const auto paths = [&] { return detail::named_leaves(detail::pack(args...)).paths; };
    call.trace = std::cref(trace);
    call.paths = std::cref(paths);
    const detail::FlatResult result = cache_.call(call);
    return detail::unflatten(*static_cast<const detail::ResultOf<F, Args...>*>(result.skeleton.get()), result.leaves);
  }

  /// Frees the traces and plans, and the tensors that they captured. Calls in progress are not disturbed.
  void clear_cache() const { cache_.clear(); }
  JitStats stats() const { return cache_.stats(); }

 private:
  F f_;
  detail::JitCache cache_;
};

/// Traces `f` once per signature (the Specs of the tensors, and the values of everything else), compiles the trace,
/// and from then on replays it. **Tensors that `f` captures are frozen when it is traced**: pass what changes as an
/// argument.
template <class F = Tensor (*)(const Tensor&)>
Jitted<F> jit(F f) {
  return Jitted<F>(std::move(f));
}

}  // namespace weft
