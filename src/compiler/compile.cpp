#include "compiler/compile.hpp"

#include "compiler/blocks.hpp"
#include "compiler/halves.hpp"
#include "compiler/legalise.hpp"
#include "compiler/loops.hpp"
#include "compiler/lower.hpp"
#include "compiler/memory.hpp"
#include "compiler/resident.hpp"
#include "compiler/rows.hpp"
#include "compiler/simplify.hpp"
#include "compiler/totals.hpp"

namespace weft::detail {

Plan compile(const Program& program, const CompileOptions& options, const Target& target) {
  Program simple = is_native(program) ? simplify(program) : simplify(legalise(program));
  simple = optimise_loops(std::move(simple));
  if (target.resident_groups > 0) simple = make_loops_resident(sum_after_loops(std::move(simple)), target);
  simple = split_into_blocks(work_on_rows(std::move(simple)), target.block_bytes);
  if (target.multiplies_halves && !is_native(simple)) simple = multiply_halves(std::move(simple));
  const Dataflow flow = resolve_views(simple, options, target);
  const Fusion fusion = fuse(flow, target);

  Plan plan;
  plan.input_count = simple.input_count;
  plan.update_count = options.update_count;
  plan.first_check = options.first_check;
  plan.constants = simple.constants;
  for (std::size_t index = options.update_count; index < program.outputs.size(); ++index) {
    plan.outputs.push_back(program[program.outputs[index]].spec);
  }
  const std::vector<std::int64_t> temporaries = lower(flow, fusion, schedule(flow, fusion), target, plan);
  plan_memory(temporaries, target, plan);
  return plan;
}

}  // namespace weft::detail
