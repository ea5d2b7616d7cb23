#include "portable/algorithms.hpp"

namespace weft::detail::portable {

namespace {

/// What pivots are compared by.
Tensor rough_size(const Tensor& x) { return is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x); }

struct Elimination {
  Tensor lu, rows, columns, sign;
  WEFT_FIELDS(lu, rows, columns, sign)
};

Elimination eliminated(const Tensor& a, bool exchanges_columns) {
  const std::int64_t n = a.size(0);
  const auto step = [&](const Tensor& k, Elimination now) {
    auto& [lu, rows, columns, sign] = now;
    const Tensor i = down(lu), j = across(lu);
    const auto exchanged = [&](const Tensor& other) {
      now.sign = where(other == k, now.sign, -now.sign);
      return where(i == k, other, where(i == other, k, i));
    };
    if (exchanges_columns) {
      const Tensor order = exchanged(argmax(max(where(i >= k && j >= k, rough_size(lu), -1), 0), 0));
      std::tie(lu, columns) = std::pair{columns_at(lu, order), rows_at(columns, order)};
    }
    const Tensor order = exchanged(argmax(flattened(where(i >= k, rough_size(columns_at(lu, k)), -1)), 0));
    std::tie(lu, rows) = std::pair{rows_at(lu, order), rows_at(rows, order)};
    const Tensor column = columns_at(lu, k), pivot = rows_at(column, k);
    const Tensor factors = column / where(pivot == 0, 1, pivot);
    lu = where(i > k && j >= k, where(j == k, factors, lu - factors * rows_at(lu, k)), lu);
    return now;
  };
  return for_loop(n, step, Elimination{a, down(a), down(a), ones({}, real_dtype(a.dtype()))});
}

Tensor substituted(const Tensor& t, const Tensor& b, Triangle triangle, bool divides) {
  const auto step = [&](const Tensor& count, const Tensor& x) {
    const Tensor k = triangle == Triangle::lower ? count : t.size(0) - 1 - count, i = down(x);
    const Tensor column = columns_at(t, k), known = divides ? rows_at(x, k) / rows_at(column, k) : rows_at(x, k);
    return where(i == k, known, where(triangle == Triangle::lower ? i > k : i < k, x - column * known, x));
  };
  return for_loop(t.size(0), step, b);
}

Tensor finished(const Tensor& x, const Tensor& b, const Tensor& diagonal, RightSide side) {
  const Tensor marked = where(any(diagonal == 0), kNoNumber, x);
  return side == RightSide::value ? marked : where(all(b == 0, 0), 0, marked);
}

}  // namespace

Tensor cholesky_factor(const Tensor& a) {
  const Tensor hermitian = a * 0.5 + conjugate_transpose(a) * 0.5;
  const auto step = [&](const Tensor& k, const Tensor& l) {
    const Tensor column = columns_at(hermitian, k) - matmul(l, conjugate_transpose(rows_at(l, k)));
    const Tensor root = sqrt(real(rows_at(column, k)));
    return where(across(l) == k && down(l) >= k, where(down(l) == k, root, column / root), l);
  };
  const Tensor l = for_loop(a.size(0), step, zeros_like(a));
  return where(down(l) < across(l) || real(l[-1][-1]) > 0, l, kNoNumber);
}

Leaves lu_factors(const Tensor& a) {
  const Elimination done = eliminated(a, false);
  return {done.lu, done.rows, done.sign};
}

Leaves pivots(const Tensor& a) {
  const Elimination done = eliminated(a, true);
  return {done.rows, done.columns, diagonal_row(done.lu), done.sign};
}

Tensor solution(Substitution how, const Leaves& operands) {
  using enum Substitution::Factors;
  const Tensor t = how.factors == lu_transposed ? transpose(operands[0]) : operands[0];
  const Tensor& b = operands[1];
  Tensor x = how.factors == lu ? rows_at(b, operands[2].to(DType::i64)) : b;
  if (how.factors != upper) x = substituted(t, x, Triangle::lower, how.factors != lu);
  if (how.factors != lower) x = substituted(t, x, Triangle::upper, how.factors != lu_transposed);
  if (how.factors == lu_transposed)
    x = apply(Op::put, {x, broadcast_to(transpose(operands[2]).to(DType::i64), x.shape()), x}, OneAxis{0});
  return finished(x, b, diagonal_row(t), how.side);
}

Tensor tridiagonal_solution(const Leaves& operands, RightSide side) {
  const Tensor& b = operands[3];
  const std::int64_t n = b.size(0);
  const auto zeros_of = [&](std::int64_t count) { return zeros({count}, b.dtype()); };
  // An equation is its three coefficients from the column that is being cleared on, and then its right sides.
  const auto moved_on = [&](const Tensor& row) {
    return concat({slice(row, 0, 1, 3), zeros_of(1), slice(row, 0, 3, row.size())});
  };
  const Tensor bands =
      stack({concat({zeros_of(1), operands[0][0]}), operands[1][0], concat({operands[2][0], zeros_of(1)})}, 1);
  const Tensor equations = concat({bands, b}, 1);
  const auto clear = [&](const Tensor& row, const Tensor& next) {
    const Tensor swaps = rough_size(next[0]) > rough_size(row[0]);
    const Tensor pivot = where(swaps, next, row), other = where(swaps, row, next);
    return std::pair{moved_on(other - other[0] / pivot[0] * pivot), pivot};
  };
  const auto [last, others] = scan(clear, moved_on(equations[0]), slice(equations, 0, 1, n));
  const Tensor upper = concat({others, expand_dims(last, 0)});
  using Later = std::pair<Tensor, Tensor>;
  const auto substitute = [](const Later& later, const Tensor& row) {
    const Tensor x = (slice(row, 0, 3, row.size()) - row[2] * later.second - row[1] * later.first) / row[0];
    return std::pair{Later{x, later.first}, x};
  };
  const Tensor x = scan(substitute, Later{zeros_of(b.size(1)), zeros_of(b.size(1))}, upper, {.reverse = true}).second;
  return finished(x, b, slice(upper, 1, 0, 1), side);
}

}  // namespace weft::detail::portable
