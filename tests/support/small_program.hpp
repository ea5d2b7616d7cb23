#pragma once

#include <functional>
#include <initializer_list>

#include "support/samples.hpp"

namespace weft::test {

/// Random choices that are the same on every platform. The generator is SplitMix64.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  /// From 0 to `count` - 1.
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>((next() >> 32) * count >> 32); }
  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + below(high - low + 1); }
  bool one_in(std::int64_t count) { return below(count) == 0; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

 private:
  std::uint64_t state_;
};

/// An input whose elements may be any whole numbers from `low` to `high`.
struct InputRange {
  Shape shape;
  DType dtype;
  std::int64_t low = -3;
  std::int64_t high = 3;
  bool is_index = false;
};

/// One call of a small program.
struct SmallCall {
  /// Gives an input. The program asks for its inputs as it goes, and `key` is the same each time it means the same one.
  std::function<Tensor(std::uint64_t key, const InputRange& range)> input{};
  /// Whether loops are C++ loops of eager ops, rather than `scan` and `while_loop`.
  bool has_plain_loops = false;
  /// Whether even the body of a loop that takes no steps must ask for its inputs.
  bool needs_all_inputs = false;

  // The call sets these.
  bool is_exact = true;
  bool uses_float32 = false;
};

/// Applies a few random ops, chosen to reach the hard cases of the code generator, and returns the results. Unlike
/// `make_random_program`, it needs no trial runs to rule out ill-conditioned programs: values are small whole numbers,
/// on which arithmetic is exact, or else they stay bounded and go only into smooth functions.
Tensors run_small_program(std::uint64_t seed, SmallCall& call);

}  // namespace weft::test
