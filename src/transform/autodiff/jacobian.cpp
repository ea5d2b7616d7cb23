#include "weft/transform/jacobian.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "transform/autodiff/independence.hpp"
#include "transform/batching/vmap.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/tree/paths.hpp"

namespace weft::detail {

namespace {

/// The shape of one example, where the first `batch_rank` axes count them.
Shape example_shape(const Tensor& x, int batch_rank) { return splice(x.shape(), 0, batch_rank, {}); }

/// Each unit vector of one example of `x`, stacked, and the same for every example.
Tensor unit_vectors(const Tensor& x, int batch_rank) {
  const std::int64_t count = example_shape(x, batch_rank).elements();
  const Tensor identity = (iota({count, 1}, DType::i64, x) == iota({count}, DType::i64, x)).to(x.dtype());
  const Shape one_example = reduced_shape(x.shape(), all_axes(batch_rank));
  return broadcast_to(reshape(identity, splice(one_example, 0, 0, {count})), splice(x.shape(), 0, 0, {count}));
}

void require_one_batch(const Leaves& all) {
  for (const Tensor& x : all) {
    if (x.rank() > 0 && all[0].rank() > 0 && x.shape()[0] == all[0].shape()[0]) continue;
    fail("batched_jacobian: the argument and the result need the same first axis, but have the shapes {} and {}.",
         all[0].shape(), x.shape());
  }
}

}  // namespace

Leaves jacobian_blocks(const Differentiation& call, const Leaves& outputs, Mode mode, bool is_batch) {
  call.close();
  const Leaves& inputs = call.variables();
  for (const Tensor& x : join(inputs, outputs)) {
    if (!is_complex(x.dtype())) continue;
    fail(
        "jacobian: one complex number cannot hold the derivatives between two pairs of reals, so {} is refused. Make "
        "the function take and return real and imaginary parts, or use jvp and vjp.",
        x.spec());
  }
  if (is_batch) require_one_batch(join(inputs, outputs));
  const Tensor is_independent = is_batch ? check_independence(call, outputs, mode) : Tensor();
  const int batch_rank = is_batch ? 1 : 0;
  const bool is_forward = mode == Mode::forward;
  const Leaves& seeded = is_forward ? inputs : outputs;

  Leaves blocks(outputs.size() * inputs.size());
  for (std::size_t source = 0; source < seeded.size(); ++source) {
    const auto pass = [&](const Leaves& unit) {
      Leaves seeds(seeded.size());
      seeds[source] = unit[0];
      return is_forward ? call.jvp(outputs, seeds) : call.vjp(outputs, seeds);
    };
    const Tensor units = unit_vectors(seeded[source], batch_rank);
    const Leaves found = map_batch(pass, {{units, true}}, units.shape()[0]);
    for (std::size_t other = 0; other < found.size(); ++other) {
      const auto [row, column] = is_forward ? std::pair{other, source} : std::pair{source, other};
      const Shape shape = splice(example_shape(inputs[column], batch_rank), 0, 0, outputs[row].shape());
      const Tensor ordered = with_axis_moved(found[other], 0, is_forward ? found[other].rank() - 1 : batch_rank);
      const Tensor block = reshape(ordered, shape);
      // Each block is made to depend on the check, so that the compiler cannot drop the check as dead code.
      blocks[row * inputs.size() + column] =
          is_independent.defined() ? where(is_independent, block, zeros_like(block)) : block;
    }
  }
  return blocks;
}

Tree tree_of_blocks(const NamedLeaves& outer, const NamedLeaves& inner, const Leaves& blocks) {
  NamedLeaves named{
      .places = {}, .leaves = blocks, .paths = std::vector<std::string>(blocks.size()), .is_trainable = {}};
  for (const auto& first : outer.places) {
    for (const auto& second : inner.places) {
      auto& [path, leaf] =
          named.places.emplace_back(NamedLeaves::Place{first.path, first.leaf * inner.leaves.size() + second.leaf});
      extend_path(path, second.path);
      if (named.paths[leaf].empty()) named.paths[leaf] = path;
    }
  }
  return tree_of(named);
}

}  // namespace weft::detail
