#include "weft/ops/random.hpp"

#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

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

Tensor hash(const Tensor& key, const Tensor& counters) {
  return detail::apply(Op::threefry, counters.shape(), DType::u64, {key, counters});
}

Tensor draw(std::string_view caller, const Tensor& key, const Shape& shape, std::uint64_t first_counter) {
  check_key(caller, key);
  detail::check_shape(caller, shape);
  const Tensor positions = detail::iota(shape, DType::u64, key);
  return hash(key, first_counter == 0 ? positions : positions + first_counter);
}

/// As many of the high bits as `dtype` holds exactly, as a fraction.
Tensor to_unit_interval(std::string_view caller, const Tensor& bits, DType dtype) {
  if (!is_floating(dtype)) fail("{}: the dtype must be floating, but is {}.", caller, dtype);
  const int digits = dtype == DType::f32 ? 24 : 53;
  const Tensor high =
      detail::apply(Op::shift_right, bits.shape(), DType::u64, {bits, full({}, 64 - digits, DType::u64)});
  return high.to(dtype) * std::ldexp(1.0, -digits);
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
  // Box and Muller's transform. The logarithm's argument is in (0, 1].
  const auto fraction = [&](std::uint64_t first_counter) {
    return to_unit_interval("random::normal", draw("random::normal", key, shape, first_counter), dtype);
  };
  const Tensor radius = sqrt(log(1 - fraction(0)) * -2);
  return radius * cos(fraction(kSecondCounters) * (2 * std::numbers::pi));
}

}  // namespace weft::random
