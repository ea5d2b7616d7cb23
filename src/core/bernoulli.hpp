#pragma once

#include <array>

namespace weft::detail {

/// B(2k) / (2k)! from k = 1 on, where B are the Bernoulli numbers: the weights in Euler and Maclaurin's formula.
inline constexpr std::array kBernoulliTerms{1 / 12.0,          -1 / 720.0,
                                            1 / 30240.0,       -1 / 1209600.0,
                                            1 / 47900160.0,    -691 / 1307674368000.0,
                                            1 / 74724249600.0, -3617 / 10670622842880000.0};

}  // namespace weft::detail
