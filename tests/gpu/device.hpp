#pragma once

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {

/// The device that the command line names.
Device gpu();

/// Whether to try every row of a table. PoCL takes half a second for each kernel, so it gets a sample unless
/// `make test-long` asks for all.
bool tries_everything();

/// Whether a row of a table is tried. Unless everything is, that is one in `period`.
template <class Row>
bool is_sampled(const std::vector<Row>& table, const Row& row, int period) {
  return tries_everything() || (std::ranges::find(table, row.name, &Row::name) - table.begin()) % period == 0;
}

/// Whether `f` gives on the GPU what it gives eagerly on the CPU.
testing::AssertionResult eager_matches_cpu(const ManyToMany& f, const Tensors& inputs, double tolerance);
testing::AssertionResult jit_matches_cpu(const ManyToMany& f, const Tensors& inputs, double tolerance);

}  // namespace weft::test

/// For checks that take too long where each kernel takes a second to build, or that need a real GPU's memory.
#define WEFT_CUDA_ONLY() \
  if (gpu().kind() != Device::Kind::cuda) GTEST_SKIP() << "runs only on CUDA"
