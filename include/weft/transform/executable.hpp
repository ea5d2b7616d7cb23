#pragma once

// A function that is compiled ahead of its calls, for code that may not allocate, wait or throw.

#include <ranges>

#include "weft/transform/flat.hpp"
#include "weft/transform/jit.hpp"
#include "weft/transform/status.hpp"

namespace weft {

namespace detail {

template <class Range>
concept Elements = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                   Element<std::ranges::range_value_t<Range>>;

struct CompiledFunction;

/// Whether there are some, and none has values.
bool are_placeholders(const Leaves& leaves);

/// `f` as a function from the leaves of arguments like these, which it refers to, to each place in its result.
template <class F, class... Args>
auto on_leaves(const F& f, const Args&... args) {
  return [&](const Leaves& leaves) {
    std::span<const Tensor> rest = leaves;
    // The braces fix the order in which the arguments take their leaves.
    const std::tuple<Args...> rebuilt{unflatten_next(args, rest)...};
    Leaves results;
    if constexpr (ArgumentCheck<F, const Args&...>::kFits) {
      const auto result = std::apply(f, rebuilt);
      for_each_place(result, [&](const Tensor& place) { results.push_back(place); });
    }
    return results;
  };
}

struct SplitArguments {
  NamedLeaves weights;
  Leaves inputs;
};

/// A first argument that holds only placeholders is an input too.
template <class Weights, class... Inputs>
SplitArguments split_arguments(const Weights& weights, const Inputs&... inputs) {
  if (are_placeholders(flatten(weights))) return {{}, flatten(pack(weights, inputs...))};
  return {named_leaves(weights), flatten(pack(inputs...))};
}

}  // namespace detail

/// The host's memory for one input, in row-major order: a contiguous range, or `{pointer, count}`.
struct InputBuffer {
  template <Element T>
  InputBuffer(const T* first, std::integral auto count) noexcept
      : data(first), size(static_cast<std::size_t>(count)), dtype(dtype_of<T>) {}
  template <detail::Elements Range>
  InputBuffer(const Range& range) noexcept : InputBuffer(std::ranges::data(range), std::ranges::size(range)) {}

  const void* data;
  /// In elements.
  std::size_t size;
  DType dtype;
};

/// The same for one output.
struct OutputBuffer {
  template <Element T>
    requires(!std::is_const_v<T>)
  OutputBuffer(T* first, std::integral auto count) noexcept
      : data(first), size(static_cast<std::size_t>(count)), dtype(dtype_of<T>) {}
  template <detail::Elements Range>
    requires std::ranges::borrowed_range<Range> && std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  OutputBuffer(Range&& range) noexcept : OutputBuffer(std::ranges::data(range), std::ranges::size(range)) {}

  void* data;
  /// In elements.
  std::size_t size;
  DType dtype;
};

/// What `compile` returns. A copy has its own workspace and shares the weights, so each thread runs its own copy.
/// Any thread may copy an Executable, or publish to it, while another runs it.
class Executable {
 public:
  /// Holds no function until one is assigned to it.
  Executable() noexcept;
  Executable(const Executable& other);
  Executable(Executable&& other) noexcept;
  Executable& operator=(Executable other) & noexcept;
  ~Executable();

  /// Calls the function on this thread, with no allocation, lock or system call. There is a buffer for each tensor of
  /// the inputs and of the result, in their order. An output may be an input too, which is how state is carried, and
  /// then a few updated elements cost only themselves. If the call fails, no output has changed.
  Status run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs) noexcept;
  Status run(std::initializer_list<InputBuffer> inputs, std::initializer_list<OutputBuffer> outputs) noexcept {
    return run(std::span(inputs), std::span(outputs));
  }

  /// As `run`, for `count` independent calls, whose elements follow each other in every buffer. All use one version of
  /// the weights, and no call's result depends on its position. If one fails, earlier ones may have been written.
  Status run_each(std::size_t count, std::span<const InputBuffer> inputs,
                  std::span<const OutputBuffer> outputs) noexcept;
  Status run_each(std::size_t count, std::initializer_list<InputBuffer> inputs,
                  std::initializer_list<OutputBuffer> outputs) noexcept {
    return run_each(count, std::span(inputs), std::span(outputs));
  }

  /// Gives every copy new weights, from its next run on. They must be like those given to `compile`. The caller's
  /// thread does all the work: it copies and packs them, and frees the versions that no copy uses any more.
  template <class Weights>
  void publish(const Weights& weights) const {
    publish_signature(detail::Signature(weights));
  }

  /// What the buffers of one call hold.
  std::span<const Spec> inputs() const noexcept;
  std::span<const Spec> outputs() const noexcept;

  /// The kernels and the scratch memory of one call, as `jit` counts them.
  JitStats stats() const;

 private:
  template <class F, class Weights, class... Inputs>
  friend Executable compile(const F& f, const Weights& weights, const Inputs&... inputs);

  struct Own;

  Executable(const detail::FlatFunction& f, const detail::Signature& weights, const detail::Leaves& inputs);
  void publish_signature(const detail::Signature& weights) const;

  std::shared_ptr<detail::CompiledFunction> function_;
  std::unique_ptr<Own> own_;
};

/// Traces and compiles `f(weights, inputs...)` for the CPU. The weights, each input and the result may be any trees.
/// Of the inputs' tensors only the shapes and dtypes count, so they are usually placeholders. What depends on the
/// weights alone is computed when they are published. It is a snapshot: what `f` captures is frozen. Dropout in
/// training mode needs a key that is among the inputs.
///
/// If the first argument holds only placeholders, it is an input too, and the function has no weights.
template <class F, class Weights, class... Inputs>
Executable compile(const F& f, const Weights& weights, const Inputs&... inputs) {
  const auto flat = detail::on_leaves(f, weights, inputs...);
  if (detail::are_placeholders(detail::flatten(weights)))
    return {std::cref(flat), detail::Signature(std::tuple<>()), detail::flatten(detail::pack(weights, inputs...))};
  return {std::cref(flat), detail::Signature(weights), detail::flatten(detail::pack(inputs...))};
}

}  // namespace weft
