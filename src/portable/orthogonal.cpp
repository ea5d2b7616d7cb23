#include <cmath>

#include "portable/algorithms.hpp"

namespace weft::detail::portable {

namespace {

constexpr int kMostJacobiSweeps = 60;

/// What to divide by, so that no square leaves the range. It is NaN unless the matrix is finite.
Tensor scale_of(const Tensor& a) {
  const Tensor largest = max(abs(a));
  return where(largest == 0, 1, largest + largest * 0);
}

Tensor squared_lengths(const Tensor& a) { return sum(real(conj(a) * a), 0, {.keepdims = true}); }

/// A matrix whose columns are being rotated, the product of the rotations, and how many the last sweep took.
struct Jacobi {
  Tensor a, vectors, turns;
  WEFT_FIELDS(a, vectors, turns)
};

/// Rotations of all columns at once, each with its partner. They make the couplings 0, given the diagonal.
class Rotations {
 public:
  Rotations(const Tensor& partners, const Tensor& diagonal, const Tensor& couplings) : partners_(partners) {
    const double epsilon = finfo(diagonal.dtype()).eps;
    const Tensor own = across(partners), other = columns_at(diagonal, partners), half = (other - diagonal) * 0.5;
    const Tensor floor = epsilon * epsilon * (abs(diagonal) + abs(other) + epsilon * epsilon);
    is_needed = own != partners && abs(couplings) > 2 * epsilon * sqrt(abs(diagonal)) * sqrt(abs(other)) + floor;
    const Tensor root = hypot(half, abs(couplings));
    const Tensor tangents =
        where(is_needed, couplings / (half + where(half > 0 || (half == 0 && own < partners), root, -root)), 0);
    // Rounding must not give two partners different angles.
    const Tensor alike = where(own < partners, conj(tangents), -columns_at(tangents, partners));
    is_needed = alike != 0;
    cosines_ = 1 / sqrt(1 + real(conj(alike) * alike));
    sines_ = alike * cosines_;
  }

  Tensor operator()(const Tensor& a) const { return cosines_ * a - sines_ * columns_at(a, partners_); }

  Tensor is_needed;

 private:
  Tensor partners_, cosines_, sines_;
};

/// `round(a, partners)` gives the rotations for those pairs, and what they make of `a`. A sweep meets every pair.
Jacobi swept(const Tensor& a, const Tensor& scale,
             const std::function<std::pair<Rotations, Tensor>(const Tensor&, const Tensor&)>& round) {
  const std::int64_t n = a.size(1);
  const auto step = [&](const Tensor& k, const Jacobi& now) {
    const Tensor difference = k - across(now.a);
    const auto [rotations, next] = round(now.a, where(difference < 0, difference + n, difference));
    return Jacobi{next, rotations(now.vectors), now.turns || any(rotations.is_needed)};
  };
  using Counted = std::pair<Jacobi, Tensor>;
  const auto goes_on = [](const Counted& now) { return now.first.turns && now.second < kMostJacobiSweeps; };
  const auto sweep = [&](const Counted& now) {
    return Counted{for_loop(n, step, Jacobi{now.first.a, now.first.vectors, full({}, false)}), now.second + 1};
  };
  const Jacobi start{a / scale, eye(n, a.dtype()) + scale * 0, full({}, true)};
  return while_loop(goes_on, sweep, Counted{start, zeros({}, DType::i32)}).first;
}

/// Powers of two, as a row, that give each row of a * scales / transpose(scales) about the size of its column.
Tensor balancing_scales(const Tensor& a) {
  const Tensor sizes = abs(a);
  using Scales = std::pair<Tensor, Tensor>;  // and whether a sweep has changed them
  const auto step = [&](const Tensor& k, const Scales& now) {
    const Tensor &scales = now.first, own = columns_at(scales, k);
    const Tensor row = sum(rows_at(sizes, k) * scales / own),
                 column = sum(transpose(columns_at(sizes, k)) * own / scales);
    const Tensor factor = pow(2, trunc((log2(row) - log2(column)) * 0.5));
    const Tensor gains = column * factor + row / factor < 0.9 * (row + column) &&
                         all(abs(log2(own * factor)) < std::log2(finfo(a.dtype()).max) * 0.4);
    return Scales{where(gains && across(scales) == k, scales * factor, scales), now.second || gains};
  };
  const auto sweep = [&](const Scales& now) { return for_loop(a.size(0), step, Scales{now.first, full({}, false)}); };
  return while_loop([](const Scales& now) { return now.second; }, sweep,
                    Scales{ones({1, a.size(0)}, sizes.dtype()), full({}, true)})
      .first;
}

/// The eigenvalues of a real matrix, as a row, with each made the exact conjugate of the nearest to that.
Tensor in_conjugate_pairs(const Tensor& values) {
  const Tensor partners = expand_dims(argmin(abs(transpose(values) - conj(values)), 0), 0);
  return where(columns_at(partners, partners) == across(values), (values + conj(columns_at(values, partners))) * 0.5,
               values);
}

/// Rows after `last` are triangular already.
struct Schur {
  Tensor t, vectors, last, steps;
  WEFT_FIELDS(t, vectors, last, steps)
};

/// One step of the QR algorithm, with Wilkinson's shift. Every tenth has another, which breaks a cycle.
Schur schur_step(const Schur& now) {
  const auto& [t, vectors, last, steps] = now;
  const Tensor i = down(t), j = across(t), row = rows_at(t, last), above = rows_at(t, last - 1);
  const Tensor corner = columns_at(row, last), product = columns_at(row, last - 1) * columns_at(above, last);
  const Tensor half = (columns_at(above, last - 1) - corner) * 0.5, root = sqrt(half * half + product);
  const Tensor larger = half + where(real(conj(half) * root) < 0, -root, root);
  const Tensor rest = max(where(j < last, abs(row), 0));
  const Tensor shift = corner + where(remainder(steps, 10) == 9, make_complex(0.6 * rest, 0.8 * rest),
                                      where(larger == 0, 0, -product / larger));
  const Tensor q = qr_factors(where(i == j, t - shift, t), t.size(0))[0];
  const Tensor next = matmul(conjugate_transpose(q), matmul(t, q));
  const Tensor is_split =
      !(max(where(j < last, abs(rows_at(next, last)), 0)) > 4 * finfo(t.dtype()).eps * max(abs(next)));
  const Tensor next_last = last - is_split.to(DType::i64);
  return {where(i > next_last && j < i, 0, next), matmul(vectors, q), next_last, steps + 1};
}

}  // namespace

Leaves qr_factors(const Tensor& a, std::int64_t width) {
  // A reflector is 1 - factor v v^H.
  using Reflector = std::pair<Tensor, Tensor>;
  const auto reflected = [](const Tensor& x, const Tensor& v, const Tensor& factor) {
    return x - v * (factor * matmul(conjugate_transpose(v), x));
  };
  const auto clear = [&](const Tensor& r, const Tensor& k) {
    const Tensor i = down(r), column = where(i >= k, columns_at(r, k), 0), scaled = column / scale_of(column);
    const Tensor head = rows_at(scaled, k), beta = -copysign(sqrt(squared_lengths(scaled)), real(head));
    const Tensor is_done = all(where(i == k, head == real(head), scaled == 0));
    const Tensor v = where(i == k, 1, where(is_done, 0, scaled / (head - beta)));
    const Tensor factor = where(is_done, 0, (beta - head) / beta);
    return std::pair{reflected(r, v, conj(factor)), Reflector{v, factor}};
  };
  const auto [r, reflectors] = scan(clear, a, iota({a.size(1)}, DType::i64, a));
  const auto gather_up = [&](const Tensor& q, const Reflector& h) {
    return std::pair{reflected(q, h.first, h.second), std::tuple<>()};
  };
  const Tensor q = scan(gather_up, eye(a.size(0), width, {.dtype = a.dtype()}), reflectors, {.reverse = true}).first;
  const Tensor upper = where(down(r) == across(r), real(r), where(down(r) < across(r), r, 0));
  return {q, slice(upper, 0, 0, width)};
}

Leaves hermitian_eigenpairs(const Tensor& a) {
  const auto round = [](const Tensor& x, const Tensor& partners) {
    const Rotations rotations(partners, real(diagonal_row(x)), conj(picked(x, partners)));
    const Tensor next = rotations(conjugate_transpose(rotations(x)));
    return std::pair{rotations, where(down(x) == partners && rotations.is_needed, 0, next)};
  };
  const Tensor scale = scale_of(a);
  const Jacobi done = swept(a * 0.5 + conjugate_transpose(a) * 0.5, scale, round);
  const Tensor values = real(diagonal_row(done.a)) * scale, order = sorted_order(values, {false});
  return {columns_at(values, order), columns_at(done.vectors, order)};
}

Leaves singular_triples(const Tensor& a, std::int64_t width) {
  const auto round = [](const Tensor& x, const Tensor& partners) {
    const Rotations rotations(partners, squared_lengths(x),
                              sum(conj(x) * columns_at(x, partners), 0, {.keepdims = true}));
    return std::pair{rotations, rotations(x)};
  };
  const Tensor scale = scale_of(a);
  const Jacobi done = swept(a, scale, round);
  const Tensor values = sqrt(squared_lengths(done.a)) * scale, order = sorted_order(values, {true});
  // The columns are orthogonal now. QR gives their directions, also for those that are 0.
  const Leaves qr = qr_factors(columns_at(done.a, order), std::max(width, a.size(1)));
  const Tensor is_turned = any(down(qr[1]) == across(qr[1]) && real(qr[1]) < 0, 1);
  return {columns_at(values, order), where(is_turned, -qr[0], qr[0]), columns_at(done.vectors, order)};
}

Leaves eigenpairs(const Tensor& given) {
  const std::int64_t n = given.size(0);
  const Tensor scales = balancing_scales(given / scale_of(given)), a = given * (scales / transpose(scales));
  const Tensor scale = scale_of(a), identity = eye(n, a.dtype());
  const auto goes_on = [&](const Schur& now) { return now.last > 0 && now.steps < 100 * n; };
  const Schur done =
      while_loop(goes_on, schur_step, Schur{a / scale, identity, full({}, n - 1, DType::i64), zeros({}, DType::i64)});
  const Tensor t = where(done.last > 0, kNoNumber, done.t), values = diagonal_row(t);
  const double least = finfo(a.dtype()).eps;
  const auto substitute = [&](const Tensor& count, const Tensor& x) {
    const Tensor k = n - 1 - count, gaps = values - columns_at(values, k), j = across(x);
    const Tensor row = matmul(where(j > k, rows_at(t, k), 0), x) / where(abs(gaps) < least, least, gaps);
    return where(down(x) == k && j > k, row, x) / where(j > k, maximum(abs(row), 1), 1);
  };
  const Tensor vectors = transpose(scales) * matmul(done.vectors, for_loop(n, substitute, identity)) + values * 0;
  const Tensor found = where(all(imag(a) == 0), in_conjugate_pairs(values), values);
  const Tensor by_imag = sorted_order(imag(found), {false});
  const Tensor order = columns_at(by_imag, sorted_order(real(columns_at(found, by_imag)), {false}));
  return {columns_at(found, order) * scale, columns_at(vectors / max(abs(vectors), 0), order)};
}

}  // namespace weft::detail::portable
