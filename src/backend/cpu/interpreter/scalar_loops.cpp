#include "backend/cpu/interpreter/scalar_loops.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cpu/interpreter/scalar_math.hpp"
#include "codegen/maths/scalar.hpp"
#include "codegen/plan.hpp"
#include "core/fail.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

template <class F, class... In, std::size_t... Index>
void map_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns,
              std::index_sequence<Index...>) {
  using Out = std::invoke_result_t<F, In...>;
  for (int64_t row = 0; row < rows; ++row) {
    Out* out = views[loop.out].row<Out>(row);
    const std::tuple<const In*...> in{views[loop.in[Index]].template row<const In>(row)...};
    for (int64_t column = 0; column < columns; ++column) out[column] = F()(std::get<Index>(in)[column]...);
  }
}

/// The TileLoop that applies a lambda without captures to elements of the types `In`.
template <class... In, class F>
LoopFunction map(F /*function*/) {
  return [](const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
    map_tile<F, In...>(loop, views, rows, columns, std::index_sequence_for<In...>());
  };
}

template <class F>
LoopFunction dispatch_reduction(Op op, DType dtype, F f) {
  return dispatch(dtype, [&](auto zero) -> LoopFunction {
    if (op == Op::sum) return f(std::integral_constant<Op, Op::sum>(), zero);
    if (op == Op::max) return f(std::integral_constant<Op, Op::max>(), zero);
    return f(std::integral_constant<Op, Op::min>(), zero);
  });
}

template <std::floating_point T>
LoopFunction find_map(Op op) {
  switch (op) {
    case Op::floor_divide: return map<T, T>([](T x, T y) { return scalar::Floats<T>::floor_divide(x, y); });
    case Op::remainder: return map<T, T>([](T x, T y) { return scalar::Floats<T>::remainder(x, y); });
    case Op::lgamma:
      return map<T>([](T x) {
        int sign = 0;  // std::lgamma would write it to a global
        return static_cast<T>(lgamma_r(x, &sign));
      });
    case Op::polygamma:
      return map<T, T>([](T x, T n) { return static_cast<T>(scalar::Floats<double>::polygamma(x, n)); });
    case Op::sin: return map<T>([](T x) { return std::sin(x); });
    case Op::cos: return map<T>([](T x) { return std::cos(x); });
    case Op::nextafter: return map<T, T>([](T x, T y) { return std::nextafter(x, y); });
    case Op::pow: return map<T, T>([](T x, T y) { return std::pow(x, y); });
    default: return nullptr;
  }
}

template <std::integral T>
LoopFunction find_map(Op op) {
  switch (op) {
    case Op::negative: return map<T>([](T x) { return wrapping_subtract(T{}, x); });
    case Op::abs:
      return map<T>([](T x) { return x > T{} ? x : (std::is_signed_v<T> ? wrapping_subtract(T{}, x) : x); });
    case Op::relu: return map<T>([](T x) { return std::max(x, T{}); });
    case Op::add: return map<T, T>([](T x, T y) { return wrapping_add(x, y); });
    case Op::subtract: return map<T, T>([](T x, T y) { return wrapping_subtract(x, y); });
    case Op::multiply:
    case Op::times_slope:
    case Op::mul_or_zero: return map<T, T>([](T x, T y) { return wrapping_multiply(x, y); });
    case Op::floor_divide:
      return map<T, T>([](T x, T y) {
        return static_cast<T>(std::is_signed_v<T> || y == T{} ? scalar::floor_divide_i64(x, y) : x / y);
      });
    case Op::remainder:
      return map<T, T>([](T x, T y) {
        return static_cast<T>(std::is_signed_v<T> || y == T{} ? scalar::remainder_i64(x, y) : x % y);
      });
    case Op::pow:
      return map<T, T>([](T x, T y) {
        return std::is_signed_v<T> ? static_cast<T>(scalar::pow_i64(x, y)) : static_cast<T>(scalar::pow_u64(x, y));
      });
    case Op::maximum:
    case Op::logical_or: return map<T, T>([](T x, T y) { return std::max(x, y); });
    case Op::minimum:
    case Op::logical_and: return map<T, T>([](T x, T y) { return std::min(x, y); });
    case Op::logical_not: return map<T>([](T x) { return x == T{}; });
    case Op::bitwise_and: return map<T, T>([](T x, T y) { return static_cast<T>(x & y); });
    case Op::bitwise_or: return map<T, T>([](T x, T y) { return static_cast<T>(x | y); });
    case Op::bitwise_xor: return map<T, T>([](T x, T y) { return static_cast<T>(x ^ y); });
    case Op::shift_left: return map<T, T>([](T x, T count) { return shift_left(x, count); });
    case Op::shift_right: return map<T, T>([](T x, T count) { return shift_right(x, count); });
    case Op::equal: return map<T, T>([](T x, T y) { return x == y; });
    case Op::not_equal: return map<T, T>([](T x, T y) { return x != y; });
    case Op::less: return map<T, T>([](T x, T y) { return x < y; });
    case Op::less_equal: return map<T, T>([](T x, T y) { return x <= y; });
    case Op::where: return map<bool, T, T>([](bool condition, T x, T y) { return condition ? x : y; });
    default: return nullptr;
  }
}

template <class T>
void copy_row(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  if (from_stride == kSize && to_stride == kSize) {
    std::memmove(to, from, count * kSize);
  } else if (from_stride == 0 && to_stride == kSize) {
    T value;
    std::memcpy(&value, from, kSize);
    for (int64_t index = 0; index < count; ++index) std::memcpy(to + index * kSize, &value, kSize);
  } else {
    for (int64_t index = 0; index < count; ++index)
      std::memmove(to + index * to_stride, from + index * from_stride, kSize);
  }
}

template <class T>
void copy_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    copy_row<T>(views[loop.in[0]].row<std::byte>(row), loop.parameters[0], views[loop.out].row<std::byte>(row),
                loop.parameters[1], columns);
  }
}

template <class T>
void iota_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  const int64_t step = loop.parameters[0];
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = views[loop.in[0]].address + row * views[loop.in[0]].row_stride;
    T* out = views[loop.out].row<T>(row);
    for (int64_t column = 0; column < columns; ++column) out[column] = static_cast<T>(first + column * step);
  }
}

template <class T, bool OneIndexPerRow>
void gather_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  const auto [column_stride, index_stride] = loop.parameters;
  for (int64_t row = 0; row < rows; ++row) {
    const auto* indices = views[loop.in[0]].row<int64_t>(row);
    const auto* source = views[loop.in[1]].row<std::byte>(row);
    auto* out = views[loop.out].row<std::byte>(row);
    if constexpr (OneIndexPerRow) {
      copy_row<T>(source + indices[0] * index_stride, column_stride, out, sizeof(T), columns);
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        std::memcpy(out + column * sizeof(T), source + column * column_stride + indices[column] * index_stride,
                    sizeof(T));
      }
    }
  }
}

void require_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  Failure& failure = *views[loop.in[2]].row<Failure>(0);
  for (int64_t row = 0; row < rows; ++row) {
    const bool* holds = views[loop.in[0]].row<bool>(row);
    const auto* values = views[loop.in[1]].row<int64_t>(row);
    auto* out = views[loop.out].row<int64_t>(row);
    for (int64_t column = 0; column < columns; ++column) {
      if (!holds[column] && failure.check < 0) failure = {loop.parameters[0], values[column]};
      out[column] = holds[column] ? values[column] : 0;
    }
  }
}

template <Op Reduction, class T>
void reduce_rows(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = views[loop.in[0]].row<T>(row);
    T result = in[0];
    for (int64_t column = 1; column < columns; ++column) result = combine<Reduction>(result, in[column]);
    views[loop.out].row<T>(0)[row] = result;
  }
}

template <Op Reduction, class T>
void reduce_columns(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  T* out = views[loop.out].row<T>(0);
  std::copy_n(views[loop.in[0]].row<T>(0), columns, out);
  for (int64_t row = 1; row < rows; ++row) {
    const T* in = views[loop.in[0]].row<T>(row);
    for (int64_t column = 0; column < columns; ++column) out[column] = combine<Reduction>(out[column], in[column]);
  }
}

template <Op Reduction, class T>
void accumulate(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  using Total = std::conditional_t<Reduction == Op::sum && std::is_same_v<T, float>, double, T>;
  const int64_t step = loop.parameters[0] / static_cast<int64_t>(sizeof(Total));
  if (loop.parameters[1] != 0) rows = 1;
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = views[loop.in[0]].row<T>(row);
    auto* totals = views[loop.out].row<Total>(row);
    for (int64_t column = 0; column < columns; ++column) {
      totals[column * step] = combine<Reduction, Total>(totals[column * step], in[column]);
    }
  }
}

}  // namespace

LoopFunction scalar_map(Op op, DType dtype) {
  using std::uint64_t;
  if (op == Op::threefry)
    return map<uint64_t, uint64_t>([](uint64_t key, uint64_t at) { return scalar::threefry(key, at); });
  const LoopFunction found = dispatch(dtype, [&]<class T>(T) { return find_map<T>(op); });
  if (found == nullptr) fail("{}: the CPU has no kernel for {}.", name_of(op), dtype);
  return found;
}

LoopFunction cast_loop(DType from, DType to) {
  return dispatch(from, [&]<class From>(From) {
    return dispatch(to, []<class To>(To) { return map<From>([](From x) { return convert<To>(x); }); });
  });
}

LoopFunction mask_to_bool_loop(DType mask) {
  const auto from = []<class T>(T) { return map<T>([](T x) { return std::signbit(x); }); };
  return mask == DType::f32 ? from(float{}) : from(double{});
}

LoopFunction bool_to_mask_loop(DType mask) {
  if (mask == DType::f32) return map<bool>([](bool x) { return std::bit_cast<float>(-std::int32_t{x}); });
  return map<bool>([](bool x) { return std::bit_cast<double>(-int64_t{x}); });
}

LoopFunction copy_loop(DType dtype) {
  return dispatch_width(dtype, []<class T>(T) { return &copy_tile<T>; });
}

LoopFunction iota_loop(DType dtype) {
  return dispatch(dtype, []<class T>(T) -> LoopFunction { return &iota_tile<T>; });
}

LoopFunction gather_loop(DType dtype, bool one_index_per_row) {
  return dispatch_width(dtype,
                        [&]<class T>(T) { return one_index_per_row ? &gather_tile<T, true> : &gather_tile<T, false>; });
}

LoopFunction require_loop() { return &require_tile; }

LoopFunction scalar_reduce_rows(Op op, DType dtype) {
  return dispatch_reduction(op, dtype, []<class R, class T>(R, T) { return &reduce_rows<R::value, T>; });
}

LoopFunction scalar_reduce_columns(Op op, DType dtype) {
  return dispatch_reduction(op, dtype, []<class R, class T>(R, T) { return &reduce_columns<R::value, T>; });
}

DType accumulator_dtype(Op op, DType dtype) { return op == Op::sum && dtype == DType::f32 ? DType::f64 : dtype; }

LoopFunction accumulate_loop(Op op, DType dtype) {
  return dispatch_reduction(op, dtype, []<class R, class T>(R, T) { return &accumulate<R::value, T>; });
}

}  // namespace weft::detail::cpu
