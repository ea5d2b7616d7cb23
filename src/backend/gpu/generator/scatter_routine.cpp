// A scatter without atomics, so its sums are made in the CPU's order and never vary. A thread owns some of the
// positions on the scattered axis, reads every index of its line, and adds the updates that are its own.

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

Routine generate(const Scatter& scatter, const CodeOptions& options) {
  const Shape& domain = scatter.domain;
  const std::int64_t lines = domain.elements() / domain[scatter.axis];
  const auto owners = static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(std::min(scatter.result_size, ceil_div(options.units * kThreads, lines))));
  Access result = scatter.result;
  const std::int64_t index_stride = std::exchange(result.strides[scatter.axis], 0);

  Writer out(options);
  out.line("const index point = block * {} + thread;", kThreads);
  out.line("const index owner = point / {0}, line = point % {0};", out.number(lines));
  const std::string owner_count = out.number(owners);
  out.line("{}if (owner < {}) {{", out.guard(result.slot), owner_count);
  out.unravel("line", domain, ~axis_bit(scatter.axis));
  // The indices are read ahead in a batch, since the compiler must assume that a store could change them.
  constexpr int kBatch = 16;
  const std::string length = out.number(domain[scatter.axis]);
  const std::string index = out.element(domain, scatter.indices, DType::i64);
  const std::string each =
      fmt::format("UNROLL({0})\nfor (int i = 0; i < {0}; ++i) {{\nconst index p{1} = first + i;", kBatch, scatter.axis);
  out.line("for (index first = 0; first < {}; first += {}) {{\ni64 to[{}];", length, kBatch, kBatch);
  out.line("{}\nto[i] = p{} < {} ? {} : -1;\n}}", each, scatter.axis, length, index);
  out.line("{}\nif (to[i] < 0 || (to[i] & ({} - 1)) != owner) continue;", each, owner_count);
  const std::string start = out.element(domain, result, scatter.dtype);
  out.line("GLOBAL {}* total = &{} + to[i] * {};", type_name(scatter.dtype), start, out.number(index_stride));
  const std::string update = out.element(domain, scatter.updates, scatter.dtype);
  out.line("*total = {};\n}}\n}}\n}}", scatter.adds ? combination(Op::sum, scatter.dtype, "*total", update) : update);
  return std::move(out).finish(ceil_div(lines * owners, kThreads), 0);
}

}  // namespace weft::detail::gpu
