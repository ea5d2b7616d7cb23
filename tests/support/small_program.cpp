// A program is not stored. Each call draws the same choices from the seed again, and applies each op as it is drawn.
// No two draws are arguments of one call, because compilers evaluate arguments in different orders.

#include "support/small_program.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "weft/weft.hpp"

namespace weft::test {

namespace {

using std::int64_t;

class SmallProgram {
 public:
  SmallProgram(std::uint64_t seed, SmallCall& call) : dice_(seed), call_(call) {
    float_ = dice_.among({DType::f32, DType::f64});
    is_smooth_ = dice_.one_in(3);
    call_.is_exact = !is_smooth_;
    const int64_t largest = dice_.among({4, 9, 20, 70, 70});
    for (int64_t& size : sizes_) size = dice_.between(1, dice_.one_in(3) ? 4 : largest);
    if (dice_.one_in(12)) sizes_[0] = dice_.between(120, dice_.one_in(4) ? kMostElements : 300);
  }

  Tensors run() {
    const Shape shape = grown({}, dice_.among({0, 1, 1, 1, 2, 2, 2, 2, 3}));
    values_.push_back(input({shape, dice_.one_in(5) ? any_dtype() : float_}));
    for (int64_t count = dice_.between(2, 4); count > 0; --count) add_op();
    Tensors results;
    for (const Value& value : std::span(values_).subspan(1)) {
      if (!value.is_used || dice_.one_in(6)) results.push_back(value.tensor);
    }
    return results;
  }

 private:
  static constexpr int64_t kMostElements = 5000;
  static constexpr double kCarryBound = 4;

  struct Value {
    Tensor tensor;
    double bound;          // on the magnitude of its elements
    bool is_exact = true;  // whether they are whole numbers, so that they may be compared and rounded
    bool is_used = false;
  };

  // Shapes and operands.

  DType any_dtype() { return dice_.among({DType::f32, DType::f64, DType::i32, DType::i64, DType::boolean}); }

  /// A length for a new axis beside `others` elements. A program has few lengths, so that its values fit each other.
  int64_t any_size(int64_t others) {
    return std::clamp<int64_t>(kMostElements / others, 1, sizes_[dice_.below(std::ssize(sizes_))]);
  }

  Shape grown(Shape shape, int64_t axes) {
    for (; axes > 0; --axes) shape.push_back(any_size(shape.elements()));
    return shape;
  }

  Value input(InputRange range) {
    if (range.dtype == DType::boolean) range = {range.shape, range.dtype, 0, 1};
    call_.uses_float32 |= range.dtype == DType::f32;
    return {call_.input(dice_.next(), range), static_cast<double>(std::max(-range.low, range.high))};
  }

  /// Brings the value within `limit`. Whole numbers wrap around and the others are scaled, so no element is ignored.
  static Value bounded(const Value& value, double limit) {
    const Tensor& x = value.tensor;
    if (value.bound <= limit) return value;
    if (!value.is_exact) return {x * std::exp2(-std::ceil(std::log2(value.bound / limit))), limit, false};
    return {is_floating(x.dtype()) ? x - round(x * 0.125) * 8 : (x & 7) - 4, 4};
  }

  static Value use(Value& value) {
    value.is_used = true;
    return bounded({value.tensor, value.bound, value.is_exact}, value.is_exact ? 32 : 4);
  }

  Value as(Value value, DType dtype) {
    call_.uses_float32 |= dtype == DType::f32;
    value.tensor = value.tensor.to(dtype);
    if (dtype == DType::boolean) value.bound = 1;
    return value;
  }

  Value as_float(const Value& value) { return is_floating(value.tensor.dtype()) ? value : as(value, float_); }
  Value as_number(const Value& value) { return value.tensor.dtype() == DType::boolean ? as_float(value) : value; }

  /// Usually the newest value, so that ops form chains.
  Value pick() { return use(dice_.one_in(4) ? values_[dice_.below(std::ssize(values_))] : values_.back()); }

  /// A value that broadcasts to `shape`: an earlier one, an iota or a new input.
  Value partner(Shape shape, DType dtype, bool must_be_exact = false) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      Value& value = values_[dice_.below(std::ssize(values_))];
      const Shape& own = value.tensor.shape();
      bool fits = own.rank() <= shape.rank() && (value.is_exact || (is_floating(dtype) && !must_be_exact));
      for (int axis = -own.rank(); fits && axis < 0; ++axis) fits = own[axis] == 1 || own[axis] == shape[axis];
      if (fits && dice_.one_in(2)) return as(use(value), dtype);
    }
    if (!shape.empty() && dice_.one_in(8))
      return bounded(as({arange(shape[-1]), static_cast<double>(shape[-1])}, dtype), 32);
    for (int64_t& size : shape) size = dice_.one_in(5) ? 1 : size;
    return input({shape, dtype});
  }

  /// An input that is sometimes stored transposed.
  Value matrix(Shape shape, DType dtype) {
    if (!dice_.one_in(3)) return input({shape, dtype});
    std::swap(shape[-1], shape[-2]);
    return {matrix_transpose(input({shape, dtype}).tensor), 3};
  }

  /// Valid indices into an axis of length `size`.
  Tensor indices(const Shape& shape, int64_t size) {
    const DType dtype = dice_.among({DType::i32, DType::i64});
    const int64_t low = dice_.one_in(2) ? -size : 0;
    const auto within = [&](int64_t first, int64_t last) { return input({shape, dtype, first, last, true}).tensor; };
    switch (dice_.below(8)) {
      case 0: return within(low - 2, size - 3) + 2;
      case 1: return within(low + 1, size) - 1;
      case 2: return within(low / 2, (size - 1) / 2) * 2;
      case 3: return remainder(reshape(arange(shape.elements(), dtype), shape) * 3 + 1, size);
      case 4: {
        const Tensor table = input({grown({}, 1), dtype, low, size - 1}).tensor;
        return take(table, indices(shape, table.size()));
      }
      case 5: {
        const Value value = partner(shape, dtype);
        return broadcast_to(value.bound < static_cast<double>(size) ? value.tensor : value.tensor % size, shape);
      }
      default: return within(low, size - 1);
    }
  }

  // Ops.

  void add_op() {
    const Value x = pick();
    if (depth_ < 2 && dice_.one_in(10)) return dice_.one_in(7) ? add_chase(as_number(x)) : add_loop(x);
    values_.push_back(applied(x));
  }

  Value applied(const Value& x) {
    const int64_t kind = dice_.below(17);
    if (is_smooth_ && (kind < 2 || dice_.one_in(6))) return kind % 2 == 0 ? smooth(as_float(x)) : packed(as_float(x));
    if (kind < 3) return x.is_exact ? discrete(x) : arithmetic(x);
    if (kind < 6) return arithmetic(as_number(x));
    if (x.tensor.rank() == 0) return arithmetic({expand_dims(as_number(x).tensor, 0), x.bound, x.is_exact});
    const int64_t axis = dice_.below(x.tensor.rank());
    if (kind < 8) return reduced(x, axis);
    if (kind < 11) return {rearranged(x, axis), std::max(x.bound, 3.0), x.is_exact};
    return kind < 14 ? indexed(x, axis) : product(as_float(x));
  }

  Value arithmetic(Value x) {
    Shape shape = x.tensor.shape();
    if (shape.rank() < 3 && dice_.one_in(6)) {
      x.tensor = expand_dims(x.tensor, -1);
      shape = grown(shape, 1);
    }
    const Value y = partner(shape, x.tensor.dtype());
    const bool is_exact = x.is_exact && y.is_exact;
    switch (dice_.below(5)) {
      case 0: return {x.tensor + y.tensor, x.bound + y.bound, is_exact};
      case 1: return {y.tensor - x.tensor * 2, 2 * x.bound + y.bound, is_exact};
      case 2: return {x.tensor * y.tensor + x.tensor, x.bound * (y.bound + 1), is_exact};
      case 3: return {x.tensor * y.tensor, x.bound * y.bound, is_exact};
      default: {
        const Tensor chooser = partner(shape, any_dtype(), true).tensor;
        const Tensor mask = chooser.dtype() == DType::boolean ? chooser : chooser > 0;
        return {where(mask, x.tensor, y.tensor), std::max(x.bound, y.bound), is_exact};
      }
    }
  }

  /// Ops with jumps or kinks, which only exact values may enter.
  Value discrete(const Value& value) {
    if (dice_.one_in(3)) return as(value, any_dtype());
    const Tensor& x = value.tensor;
    const Value other = partner(x.shape(), x.dtype(), true);
    const Tensor& y = other.tensor;
    const double bound = std::max(value.bound, other.bound);
    if (x.dtype() == DType::boolean) return {dice_.one_in(2) ? x && !y : logical_xor(x, y), 1};
    switch (dice_.below(7)) {
      case 0: return {x < y, 1};
      case 1: return {x == y || x >= 2, 1};
      case 2: return {maximum(x, y), bound};
      case 3: return {minimum(abs(x), y), bound};
      case 4: return {floor_divide(x, 2) + sign(y), bound + 1};
      case 5: return {remainder(x, abs(y) + 1), bound};
      default: return {is_floating(x.dtype()) ? relu(x) - floor(y * 0.5) : x ^ y, 2 * bound};
    }
  }

  static Tensor smooth_function(int64_t which, const Tensor& x) {
    switch (which) {
      case 0: return sin(x);
      case 1: return cos(x);
      case 2: return tanh(x);
      case 3: return sigmoid(x);
      case 4: return x / (x * x + 1);
      case 5: return x / sqrt(x * x + 2);
      case 6: return exp(-(x * x));
      default: return log(x * x + 2) / (x * x + 2);
    }
  }

  Value smooth(const Value& x) {
    if (x.tensor.rank() > 0 && dice_.one_in(5)) return {softmax(x.tensor, -1), 1, false};
    return {smooth_function(dice_.below(8), x.tensor), 1, false};
  }

  /// The same costly work on several scalars, which the code generator packs into the lanes of one vector.
  Value packed(const Value& x) {
    if (x.tensor.size() > 20) return smooth(x);
    const Tensor flat = reshape(x.tensor, {-1});
    const int64_t which = dice_.below(8);
    Tensors parts(dice_.between(2, 5));
    for (Tensor& part : parts) part = smooth_function(which, flat[dice_.below(flat.size())] + 1);
    if (dice_.one_in(2)) return {stack(parts), 1, false};
    return {parts[0] * parts[1] - add_all(parts), 6, false};
  }

  Value reduced(const Value& value, int64_t axis) {
    const Tensor& x = value.tensor;
    const Axes axes = x.rank() > 1 && dice_.one_in(4) ? Axes{axis, (axis + 1) % x.rank()} : Axes(axis);
    const ReduceOptions options{.keepdims = dice_.one_in(2)};
    if (x.dtype() == DType::boolean && dice_.one_in(2))
      return {dice_.one_in(2) ? any(x, axes, options) : all(x, axes, options), 1};
    const Tensor numbers = as_number(value).tensor;
    switch (value.is_exact ? dice_.below(7) : 3 + dice_.below(4)) {
      case 0: return {max(numbers, axes, options), value.bound};
      case 1: return {min(numbers, axes, options), value.bound};
      case 2: return {argmax(numbers, axis, options), static_cast<double>(x.size(axis))};
      case 3: {
        const double bound = value.bound * static_cast<double>(x.size(axis) + 1);
        return {numbers - sum(numbers, axis, {.keepdims = true}), bound, value.is_exact};
      }
      default: {
        const Tensor total = sum(numbers, axes, options);
        const int64_t terms = x.size() / total.size();
        return {total, value.bound * static_cast<double>(terms), value.is_exact};
      }
    }
  }

  Tensor rearranged(const Value& value, int64_t axis) {
    const Tensor& x = value.tensor;
    const int64_t size = x.size(axis);
    const int64_t position = dice_.below(size);
    switch (dice_.below(x.size() * 2 > kMostElements ? 6 : 9)) {
      case 0: return x.rank() > 1 ? moveaxis(x, 0, -1) : flip(x);
      case 1: return dice_.one_in(2) ? flip(x, axis) : reshape(x, {size, -1});
      case 2: return slice(x, axis, position / 2, size, dice_.between(1, 3));
      case 3: return moveaxis(x, axis, 0)[position];
      case 4: return roll(x, dice_.between(-2, 2), axis);
      case 5: return roll(x, position, axis);
      case 6: {
        std::vector<PadWidth> widths(std::min<int64_t>(x.rank() - axis, 2));
        for (PadWidth& width : widths) width = {dice_.below(3), dice_.below(3)};
        return pad(x, widths, {dice_.among({PadMode::constant, PadMode::constant, PadMode::edge, PadMode::wrap}), 1});
      }
      case 7: return concat({slice(x, axis, position, size), input({x.shape(), x.dtype()}).tensor}, axis);
      default: {
        const Tensor other = input({x.shape(), x.dtype()}).tensor;
        return x.rank() < 3 ? stack({x, other, x}, dice_.among({0, -1})) : concat({x, other}, axis);
      }
    }
  }

  Value indexed(const Value& value, int64_t axis) {
    const Tensor& x = value.tensor;
    const bool is_along_axis = dice_.one_in(4);
    const int64_t others = x.size() / x.size(axis);
    const int64_t count = others <= 4 && dice_.one_in(5) ? dice_.between(128, 200) : any_size(others);
    Shape shape = x.shape();
    shape[axis] = count;
    const bool is_scalar = !is_along_axis && dice_.one_in(4);
    const Tensor at = indices(is_along_axis ? shape : (is_scalar ? Shape() : Shape{count}), x.size(axis));
    const int64_t kind = dice_.below(x.dtype() == DType::boolean ? 2 : 3);
    if (kind == 0)
      return {is_along_axis ? take_along_axis(x, at, axis) : take(x, at, axis), value.bound, value.is_exact};
    if (is_scalar) {
      std::vector<int64_t> sizes(shape.begin(), shape.end());
      sizes.erase(sizes.begin() + axis);
      shape = sizes;
    }
    const Value updates = partner(shape, x.dtype());
    const bool is_exact = value.is_exact && updates.is_exact;
    if (kind == 1) {
      return {(is_along_axis ? put_along_axis : put)(x, at, updates.tensor, axis), std::max(value.bound, updates.bound),
              is_exact};
    }
    return {(is_along_axis ? scatter_add_along_axis : scatter_add)(x, at, updates.tensor, axis),
            value.bound + updates.bound * static_cast<double>(count), is_exact};
  }

  Value product(const Value& value) {
    const bool is_left = !dice_.one_in(3);
    const bool is_vector = value.tensor.rank() == 1;
    Tensor x = is_vector ? expand_dims(value.tensor, is_left ? 0 : 1) : value.tensor;
    const int64_t depth = x.size(is_left ? -1 : -2);
    const int64_t others = x.size() / depth;
    // A result that has the shape of x can take its place in a loop.
    const bool is_square = depth <= 70 && dice_.one_in(depth_ > 0 ? 2 : 5);
    const int64_t width = is_square ? depth : any_size(std::max(others, depth));
    Shape shape = is_left ? Shape{depth, width} : Shape{width, depth};
    if (x.rank() == 3 && x.size(0) * depth * width <= kMostElements && dice_.one_in(2))
      shape = {x.size(0), shape[0], shape[1]};
    const Tensor other = matrix(shape, x.dtype()).tensor;

    // Masks some rows or columns that are not finite. Their cotangents are 0, and must not make a gradient NaN.
    Tensor mask;
    if (dice_.one_in(5)) {
      mask = input({is_left ? Shape{x.size(-2), 1} : Shape{x.size(-1)}, DType::boolean}).tensor;
      x = where(mask, x, dice_.among({HUGE_VAL, std::nan("")}));
    }
    Tensor result = is_left ? matmul(x, other) : matmul(other, x);
    if (mask.defined()) result = where(mask, result, 0);
    if (is_vector) result = reshape(result, {-1});
    if (is_square && dice_.one_in(2)) result = result - value.tensor;
    return {result, value.bound * static_cast<double>(3 * depth + 1), value.is_exact};
  }

  // Loops.

  /// From (carries, a slice) to (carries, outputs).
  using Step = std::function<std::pair<Tensors, Tensors>(const Tensors&, const Tensor&)>;

  std::pair<Tensors, Tensors> scanned(const Step& step, Tensors carries, const Tensor& xs) {
    const bool reverse = dice_.one_in(3);
    if (!call_.has_plain_loops) return scan(step, carries, xs, {.reverse = reverse});
    std::vector<Tensors> columns;
    for (int64_t done = 0; done < xs.size(0); ++done) {
      const int64_t position = reverse ? xs.size(0) - 1 - done : done;
      Tensors outputs;
      std::tie(carries, outputs) = step(carries, xs[position]);
      columns.resize(outputs.size(), Tensors(xs.size(0)));
      for (std::size_t number = 0; number < outputs.size(); ++number) columns[number][position] = outputs[number];
    }
    Tensors stacked;
    for (const Tensors& column : columns) stacked.push_back(stack(column));
    return {carries, stacked};
  }

  /// Takes a number of steps that is an input. The step gets the count so far as its slice.
  Tensors repeated(const Step& step, Tensors carries) {
    const Tensor limit = input({{}, dice_.among({DType::i32, DType::i64}), 0, 3}).tensor;
    const Tensor zero = zeros({}, limit.dtype());
    if (call_.has_plain_loops) {
      const auto steps = limit.item<int64_t>();
      if (steps == 0 && call_.needs_all_inputs) step(carries, zero);
      for (int64_t done = 0; done < steps; ++done) carries = step(carries, zero + done).first;
      return carries;
    }
    using State = std::pair<Tensor, Tensors>;
    const auto goes_on = [&](const State& state) { return state.first < limit; };
    const auto body = [&](const State& state) { return State{state.first + 1, step(state.second, state.first).first}; };
    return while_loop(goes_on, body, State{zero, carries}, {.max_steps = 3}).second;
  }

  /// The next value of a carry: usually the newest value of its shape, and sometimes another carry.
  Tensor next_carry(const Tensor& carry) {
    for (Value& value : values_ | std::views::reverse) {
      const bool fits = value.tensor.shape() == carry.shape() && (value.is_exact || is_floating(carry.dtype()));
      if (fits && !dice_.one_in(value.is_used ? 2 : 8))
        return bounded(as(use(value), carry.dtype()), kCarryBound).tensor;
    }
    if (!is_floating(carry.dtype())) return carry;
    const Value last = as(use(values_.back()), carry.dtype());
    const double bound = kCarryBound + last.bound * static_cast<double>(last.tensor.size());
    return bounded({carry + sum(last.tensor), bound, !is_smooth_}, kCarryBound).tensor;
  }

  Value carried(const Tensor& carry) const {
    return {carry, carry.dtype() == DType::boolean ? 1 : kCarryBound, !is_smooth_ || !is_floating(carry.dtype())};
  }

  void add_loop(const Value& first) {
    Tensors carries{bounded(first, kCarryBound).tensor};
    for (int64_t count = dice_.below(3); count > 0; --count) {
      const bool is_alike = dice_.one_in(2);
      const Shape shape = is_alike ? first.tensor.shape() : grown({}, dice_.below(2));
      carries.push_back(input({shape, is_alike ? first.tensor.dtype() : any_dtype()}).tensor);
    }
    const bool is_while = dice_.one_in(4);
    const int64_t steps = dice_.between(1, depth_ > 0 ? 3 : 5);
    const std::uint64_t body_seed = dice_.next();
    std::vector<Value> outputs;
    const Step step = [&](const Tensors& now, const Tensor& slice) {
      SmallProgram body = *this;
      body.dice_ = Dice(body_seed);
      ++body.depth_;
      body.values_ = {values_.back(), {slice, 3}};
      for (const Tensor& carry : now | std::views::reverse) body.values_.push_back(carried(carry));
      for (Value& value : body.values_) value.is_used = true;
      for (int64_t count = body.dice_.between(1, 3); count > 0; --count) body.add_op();
      std::pair<Tensors, Tensors> result;
      for (const Tensor& carry : now) result.first.push_back(body.next_carry(carry));
      outputs.clear();
      for (const Value& value : body.values_) {
        const bool fits = !is_while && value.tensor.rank() < 3 && value.tensor.size() * steps <= kMostElements;
        if (!fits || (value.is_used && !body.dice_.one_in(10))) continue;
        outputs.push_back(value);
        result.second.push_back(value.tensor);
      }
      return result;
    };
    Tensors stacked;
    if (is_while) {
      carries = repeated(step, carries);
    } else {
      const Shape shape = grown({steps}, dice_.below(2));
      const Tensor xs = input({shape, dice_.one_in(2) ? float_ : any_dtype()}).tensor;
      std::tie(carries, stacked) = scanned(step, carries, xs);
    }
    for (std::size_t number = 0; number < stacked.size(); ++number)
      values_.push_back({stacked[number], outputs[number].bound, outputs[number].is_exact});
    for (const Tensor& carry : carries | std::views::reverse) values_.push_back(carried(carry));
  }

  /// A loop that follows links through a table and updates it. The index is a carry.
  void add_chase(const Value& value) {
    const Tensor table = value.tensor.rank() > 0 ? value.tensor : expand_dims(value.tensor, 0);
    const int64_t size = table.size(0);
    const Tensor start = indices({}, size);
    const Tensor links = input({{size}, start.dtype(), -size, size - 1}).tensor;
    const bool adds = dice_.one_in(2);
    const Step step = [&](const Tensors& now, const Tensor& at) {
      const Tensor row = take(now[0], now[1]);
      const Tensor updated = adds ? scatter_add(now[0], at, row) : put(now[0], at, row + 1);
      return std::pair{Tensors{updated, take(links, now[1])}, Tensors{sum(row)}};
    };
    const Tensor positions = indices({dice_.between(1, 4)}, size);
    const auto [last, seen] = scanned(step, {table, start}, positions);
    const double bound = 16 * (value.bound + 1);
    values_.push_back({seen[0], bound * static_cast<double>(table.size()), value.is_exact});
    values_.push_back({last[0], bound, value.is_exact});
  }

  Dice dice_;
  SmallCall& call_;
  DType float_;     // the usual dtype
  bool is_smooth_;  // whether it may have inexact values
  std::array<int64_t, 3> sizes_{};
  int depth_ = 0;  // of loops around the ops that are being added
  std::vector<Value> values_;
};

}  // namespace

Tensors run_small_program(std::uint64_t seed, SmallCall& call) { return SmallProgram(seed, call).run(); }

}  // namespace weft::test
