#pragma once

// The material that stands in for measurements: a compressible Gent rubber, in closed form.
//
//   W = -mu Jm / 2 log(1 - (I1 - 3) / Jm) - mu log J + lambda / 2 log^2 J,   I1 = F : F,   J = det F

#include <array>
#include <cmath>

/// Row-major.
using Matrix = std::array<double, 9>;
/// The derivative of stress ij by deformation kl, at [9 (3 i + j) + 3 k + l].
using Tangent = std::array<double, 81>;

struct Response {
  Matrix stress;  // the first Piola-Kirchhoff
  Tangent tangent;
};

inline Response gent(const Matrix& f) {
  constexpr double kMu = 1, kLambda = 3, kJm = 8;
  const auto at = [&](int i, int j) { return f[3 * (i % 3) + j % 3]; };
  Matrix cofactors;
  double i1 = 0;
  for (int e = 0; e < 9; ++e) {
    const int i = e / 3, j = e % 3;
    cofactors[e] = at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1);
    i1 += f[e] * f[e];
  }
  const double volume = f[0] * cofactors[0] + f[1] * cofactors[1] + f[2] * cofactors[2];
  const auto g = [&](int e) { return cofactors[e] / volume; };  // the inverse of F, transposed
  const double shear = kMu * kJm / (kJm - (i1 - 3));
  const double pressure = kLambda * std::log(volume) - kMu;

  Response response;
  for (int a = 0; a < 9; ++a) {
    response.stress[a] = shear * f[a] + pressure * g(a);
    for (int b = 0; b < 9; ++b) {
      response.tangent[9 * a + b] = (a == b ? shear : 0) + 2 * shear * shear / (kMu * kJm) * f[a] * f[b] +
                                    kLambda * g(a) * g(b) - pressure * g(a / 3 * 3 + b % 3) * g(b / 3 * 3 + a % 3);
    }
  }
  return response;
}
