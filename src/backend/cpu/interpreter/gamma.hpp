#pragma once

namespace weft::detail::cpu {

/// As the C library's `lgamma`, which is not safe on several threads because it sets a global sign.
double log_gamma(double x);

/// The derivative of `log_gamma` of order n + 1, for a whole n from 0 on.
double polygamma(double x, double n);

}  // namespace weft::detail::cpu
