// Every rank runs every test, in the same order. Only the first lists them, and the others print their failures.

#include <gtest/gtest.h>

#include "weft/distributed.hpp"

int main(int argc, char** argv) {
  if (weft::distributed::World().rank() > 0) GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
