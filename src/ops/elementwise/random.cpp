#include "weft/ops/random.hpp"

#include <cmath>
#include <numbers>

#include "backend/backend.hpp"
#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/elementwise/normal_quantile.hpp"
#include "ops/reduction/exponentials.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/ops/sort.hpp"

namespace weft::random {

namespace {

using detail::fail;
using detail::Op;

/// Each use of a key has counters of its own, so that `split`, `fold_in` and `bits` never give the same numbers.
constexpr std::uint64_t kSplitCounters = std::uint64_t{1} << 62;
constexpr std::uint64_t kFoldCounter = std::uint64_t{2} << 62;
constexpr std::uint64_t kSecondCounters = std::uint64_t{3} << 62;

void check_key(std::string_view caller, const Tensor& key) {
  if (key.dtype() != DType::u64 || key.rank() != 0) {
    fail("{}: the key must come from random::key or random::split, and be a uint64[], but is {}.", caller, key.spec());
  }
}

Tensor hash(const Tensor& key, const Tensor& counters) { return detail::apply(Op::threefry, {key, counters}); }

Tensor draw(std::string_view caller, const Tensor& key, const Shape& shape, std::uint64_t first_counter) {
  check_key(caller, key);
  detail::check_shape(caller, shape);
  const Tensor positions = detail::iota(shape, DType::u64, key);
  return hash(key, first_counter == 0 ? positions : positions + first_counter);
}

Tensor high_bits(const Tensor& words, int count) {
  return detail::apply(Op::shift_right, {words, full({}, 64 - count, DType::u64)});
}

/// The upper 64 bits of the product, by long multiplication in halves.
Tensor multiply_high(const Tensor& a, std::uint64_t b) {
  constexpr std::uint64_t kHalf = std::uint64_t{1} << 32;
  const auto high = [](const Tensor& words) { return high_bits(words, 32); };
  const auto low = [&](const Tensor& words) { return words - high(words) * kHalf; };
  const Tensor middle = high(a) * (b % kHalf) + high(low(a) * (b % kHalf));
  if (b < kHalf) return high(middle);
  return high(a) * (b / kHalf) + high(middle) + high(low(a) * (b / kHalf) + low(middle));
}

/// As many of the high bits as `dtype` holds exactly, as a fraction.
Tensor to_unit_interval(std::string_view caller, const Tensor& bits, DType dtype) {
  if (!is_floating(dtype)) fail("{}: the dtype must be floating, but is {}.", caller, dtype);
  const int digits = finfo(dtype).digits;
  return high_bits(bits, digits).to(dtype) * std::ldexp(1.0, -digits);
}

}  // namespace

Tensor key(std::uint64_t seed) { return scalar(seed); }

Tensor split(const Tensor& key, std::int64_t count) { return draw("random::split", key, {count}, kSplitCounters); }

Tensor fold_in(const Tensor& key, std::int64_t data) { return fold_in(key, scalar(data)); }

Tensor fold_in(const Tensor& key, const Tensor& data) {
  check_key("random::fold_in", key);
  if (!is_integer(data.dtype()) || data.rank() != 0)
    fail("random::fold_in: the data must be one integer, but is {}.", data.spec());
  return hash(hash(key, scalar(kFoldCounter)), data.to(DType::u64));
}

Tensor bits(const Tensor& key, const Shape& shape) { return draw("random::bits", key, shape, 0); }

Tensor uniform(const Tensor& key, const Shape& shape, DType dtype) {
  return to_unit_interval("random::uniform", draw("random::uniform", key, shape, 0), dtype);
}

Tensor normal(const Tensor& key, const Shape& shape, DType dtype) {
  if (is_half(dtype)) return normal(key, shape, DType::f32).to(dtype);
  // Box and Muller's transform. The logarithm's argument is in (0, 1].
  const auto fraction = [&](std::uint64_t first_counter) {
    return to_unit_interval("random::normal", draw("random::normal", key, shape, first_counter), real_dtype(dtype));
  };
  const Tensor radius = sqrt(log(1 - fraction(0)) * (is_complex(dtype) ? -1 : -2));
  const Tensor turn = fraction(kSecondCounters) * (2 * std::numbers::pi);
  return radius * (is_complex(dtype) ? make_complex(cos(turn), sin(turn)) : cos(turn));
}

Tensor truncated_normal(const Tensor& key, double lower, double upper, const Shape& shape, DType dtype) {
  constexpr std::string_view kCaller = "random::truncated_normal";
  constexpr double kFarthest = 35;  // beyond it, float64 runs out of small probabilities
  if (!is_floating(dtype)) fail("{}: the dtype must be floating, but is {}.", kCaller, dtype);
  if (!(lower < upper) || lower > kFarthest || upper < -kFarthest) {
    fail("{0}: the bounds are {1} and {2}, but must rise, and reach into [-{3}, {3}].", kCaller, lower, upper,
         kFarthest);
  }
  // Probabilities are precise near 0 and not near 1, so an interval that lies more above 0 than below is mirrored.
  const double side = lower + upper > 0 ? -1 : 1;
  const auto probability_below = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  const double first = probability_below(std::min(side * lower, side * upper));
  const double last = probability_below(std::max(side * lower, side * upper));
  const DType wide = detail::widest_float(key.device());
  const double gap_below_one = wide == DType::f64 ? 0x1p-53 : 0x1p-24;
  const Tensor fraction = maximum(to_unit_interval(kCaller, draw(kCaller, key, shape, 0), wide), gap_below_one / 2);
  const Tensor x = detail::normal_quantile(minimum(first + fraction * (last - first), 1 - gap_below_one)) * side;
  return minimum(maximum(x, lower), upper).to(dtype);
}

Tensor randint(const Tensor& key, const Shape& shape, std::int64_t low, std::int64_t high, DType dtype) {
  constexpr std::string_view kCaller = "random::randint";
  if (low >= high) fail("{}: there is no integer in [{}, {}). The upper bound is excluded.", kCaller, low, high);
  const auto fits = [&](std::int64_t value) {
    return Scalar(value).to(dtype).as<std::int64_t>() == value && (value >= 0 || is_signed_integer(dtype));
  };
  if (!is_integer(dtype) || !fits(low) || !fits(high - 1)) {
    fail("{}: the dtype must be an integer that holds [{}, {}), but is {}.", kCaller, low, high, dtype);
  }
  // floor(span u) for a fraction u of 64 bits, or of 128 where 64 would favour some values by more than 2^-32.
  const std::uint64_t span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor fraction = draw(kCaller, key, shape, 0);
  Tensor offset = multiply_high(fraction, span);
  if (span >> 32 != 0) {
    const Tensor rest = multiply_high(draw(kCaller, key, shape, kSecondCounters), span);
    offset += (fraction * span + rest < rest).to(DType::u64);
  }
  return (offset.to(DType::i64) + low).to(dtype);
}

Tensor bernoulli(const Tensor& key, double probability, const Shape& shape) {
  if (!(probability >= 0 && probability <= 1)) {
    fail("random::bernoulli: the probability is {}, but must be in [0, 1].", probability);
  }
  return bernoulli(key, scalar(probability), shape);
}

Tensor bernoulli(const Tensor& key, const Tensor& probability) {
  return bernoulli(key, probability, probability.shape());
}

Tensor bernoulli(const Tensor& key, const Tensor& probability, const Shape& shape) {
  const Tensor words = draw("random::bernoulli", key, shape, 0);
  if (detail::broadcast_shapes("random::bernoulli", probability.shape(), shape) != shape) {
    fail("random::bernoulli: the probabilities' shape {} cannot be broadcast to {}.", probability.shape(), shape);
  }
  // Comparing integers keeps probabilities that are below the spacing of `uniform`.
  return high_bits(words, 62).to(DType::i64) <
         (detail::widened(detail::as_floating(probability)) * 0x1p62).to(DType::i64);
}

Tensor categorical(const Tensor& key, const Tensor& logits, std::int64_t axis) {
  constexpr std::string_view kCaller = "random::categorical";
  if (logits.shape()[detail::resolve_axis(kCaller, axis, logits.shape())] == 0) {
    fail("{}: there is no class to draw on axis {} of the shape {}.", kCaller, axis, logits.shape());
  }
  // Each class waits an exponential time, divided by its weight, and the first to arrive is drawn. The times are
  // positive, finite, and finest near 0, where rare classes win.
  const Tensor scores = detail::without_gradient(logits).to(logits.dtype() == DType::f64 ? DType::f64 : DType::f32);
  const Tensor fraction = (draw(kCaller, key, logits.shape(), 0).to(scores.dtype()) + 1) * 0x1p-64;
  const Tensor time = minimum(-log1p(-fraction), 64);
  const Tensor drawn = argmax(scores - detail::exponent_shift(scores, axis) - log(time), axis);
  return detail::required(
      max(scores, axis) > -INFINITY, drawn,
      detail::Check{"random::categorical: some logits hold a NaN, or are all -inf, so they are no distribution."});
}

Tensor permutation(const Tensor& key, std::int64_t count) {
  return argsort(draw("random::permutation", key, {count}, 0));
}

Tensor permutation(const Tensor& key, const Tensor& x, std::int64_t axis) {
  const int resolved = detail::resolve_axis("random::permutation", axis, x.shape());
  return take(x, permutation(key, x.shape()[resolved]), resolved);
}

}  // namespace weft::random
