// CMake compiles this once for each mistake, and expects the compiler to name the rule that it breaks.

#include "weft/typed/elementwise.hpp"
#include "weft/typed/manipulation.hpp"

using weft::typed::Constant;
using weft::typed::Variable;

void use(const Variable<3, 2>& w, const Constant<2, 3>& x) {
#if defined(WRONG_MATMUL)
  matmul(w, w);
#elif defined(WRONG_RESHAPE)
  reshape<4, 2>(w);
#elif defined(BAD_BROADCAST)
  w + x;
#elif defined(BACKWARD_ON_A_CONSTANT)
  x.backward();
#else
  (reshape<1, 9>(matmul(w, x)) + reshape<6, 1>(x)).backward();
#endif
}
