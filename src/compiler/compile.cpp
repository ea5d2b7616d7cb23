#include "compiler/compile.hpp"

#include "compiler/loops/blocks.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/resident.hpp"
#include "compiler/loops/totals.hpp"
#include "compiler/pass_log.hpp"
#include "compiler/passes/halves.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/rows.hpp"
#include "compiler/passes/simplify.hpp"
#include "compiler/plan/lower.hpp"
#include "compiler/plan/memory.hpp"

namespace weft::detail {

namespace {

Program run_passes(const Program& traced, const Target& target) {
  PassLog log(traced.size() > traced.input_count + 1);
  const auto noted = [&](std::string_view pass, Program result) {
    log.note(pass, result);
    return result;
  };
  log.note("tracing", traced);
  Program program =
      noted("simplify", is_native(traced) ? simplify(traced) : simplify(noted("legalise", legalise(traced))));
  program = noted("loops", optimise_loops(std::move(program)));
  if (target.resident_groups > 0) {
    program = noted("totals", sum_after_loops(std::move(program)));
    program = noted("resident", make_loops_resident(std::move(program), target));
  }
  program = noted("rows", work_on_rows(std::move(program)));
  program = noted("blocks", split_into_blocks(std::move(program), target.block_bytes));
  if (target.multiplies_halves && !is_native(program)) program = noted("halves", multiply_halves(std::move(program)));
  return program;
}

}  // namespace

Plan compile(const Program& program, const CompileOptions& options, const Target& target) {
  const Program simple = run_passes(program, target);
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
