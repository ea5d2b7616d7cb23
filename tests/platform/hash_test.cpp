#include "platform/hash.hpp"

#include <gtest/gtest.h>

namespace weft::test {
namespace {

// Release 0.1.0 named its cache entries and temporary files by these values.
TEST(StableHash, NeverChanges) {
  EXPECT_EQ(detail::stable_hash(""), 0x553E93901E462A6EU);
  EXPECT_EQ(detail::stable_hash("weft"), 0x75BF7C96254675ADU);
  EXPECT_EQ(detail::stable_hash("8 bytes."), 0x69634FD7D35B42D4U);
  EXPECT_EQ(detail::stable_hash("model-00001.safetensors\xff"), 0x5F1B438AA553BD40U);
}

}  // namespace
}  // namespace weft::test
