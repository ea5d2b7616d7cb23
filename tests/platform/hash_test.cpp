#include "platform/hash.hpp"

#include <gtest/gtest.h>

namespace weft::test {
namespace {

// Release 0.1.0 named its cache entries and temporary files by these values.
TEST(StableHash, NeverChanges) {
  EXPECT_EQ(detail::stable_hash(""), H0);
  EXPECT_EQ(detail::stable_hash("weft"), H1);
  EXPECT_EQ(detail::stable_hash("8 bytes."), H2);
  EXPECT_EQ(detail::stable_hash("model-00001.safetensors\xff"), H3);
}

}  // namespace
}  // namespace weft::test
