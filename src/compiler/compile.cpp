#include "compiler/compile.hpp"

#include "compiler/images/channels_last.hpp"
#include "compiler/loops/blocks.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/pair_steps.hpp"
#include "compiler/loops/resident.hpp"
#include "compiler/loops/shares.hpp"
#include "compiler/loops/threads.hpp"
#include "compiler/loops/totals.hpp"
#include "compiler/pass_log.hpp"
#include "compiler/passes/halves.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/powers.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/rows.hpp"
#include "compiler/passes/scatters.hpp"
#include "compiler/passes/simplify.hpp"
#include "compiler/passes/slices.hpp"
#include "compiler/passes/unroll.hpp"
#include "compiler/plan/lower.hpp"
#include "compiler/plan/memory.hpp"

namespace weft::detail {

namespace {

struct Pass {
  std::string_view name;
  /// Takes a simplified Program. Returns nullopt if the pass finds nothing to change.
  std::optional<Program> (*run)(const Program& program, const Target& target);
  int most_runs = 1;
};

constexpr std::array kPasses{
    Pass{"routines", expand_routines},
    Pass{"loops",
         [](const Program& program, const Target&) {
           return has_loops(program) ? std::optional(optimise_loops(program)) : std::nullopt;
         }},
    Pass{"channels",
         [](const Program& program, const Target& target) { return put_channels_last(program, target, {}); }},
    Pass{"powers", expand_powers},
    Pass{"slices", slice_early},
    Pass{"unroll", unroll_small_axes},
    Pass{"pairs", pair_steps},
    Pass{"threads", give_examples_threads, 2},
    Pass{"totals", sum_after_loops},
    Pass{"resident", make_loops_resident},
    Pass{"shares", share_loops},
    Pass{"rows", work_on_rows},
    Pass{"blocks", split_into_blocks, 4},  // a loss may have a few batches, or need one whole result on its way
    Pass{"scatters", scatter_into_sums},
    Pass{"halves", multiply_halves},
};

Program run_passes(const Program& traced, const Target& target, PassLog& log) {
  const auto simplified = [&](std::string_view pass, const Program& result) {
    log.note(pass, result);
    Program simple = simplify(result);
    log.note("simplify", simple);
    return simple;
  };
  const bool is_legal = is_native(traced);
  if (!is_legal) log.note("tracing", traced);
  Program program = is_legal ? simplified("tracing", traced) : simplified("legalise", legalise(traced));
  for (const Pass& pass : kPasses) {
    for (int run = 0; run < pass.most_runs; ++run) {
      const std::optional<Program> changed = pass.run(program, target);
      if (!changed) break;
      program = simplified(pass.name, *changed);
    }
  }
  return program;
}

}  // namespace

Plan compile(const Program& program, const CompileOptions& options, const Target& target) {
  PassLog log(program.size() > program.input_count + 1);
  Program simple = run_passes(program, target, log);
  Plan plan;
  std::vector<ValueId> outputs;
  for (std::size_t index = 0; index < program.outputs.size(); ++index) {
    if (options.skips_inputs && program.outputs[index] < program.input_count) continue;
    if (std::ssize(outputs) >= options.update_count) plan.outputs.push_back(program[program.outputs[index]].spec);
    outputs.push_back(simple.outputs[index]);
  }
  simple.outputs = std::move(outputs);
  Dataflow flow = resolve_views(simple, options, target);
  plan.input_count = simple.input_count;
  plan.update_count = options.update_count;
  plan.first_check = options.first_check;
  plan.generated_vector_bytes = target.generated_vector_bytes;
  plan.constants = std::move(simple.constants);
  simple = Program();
  const Fusion fusion = fuse(flow, target);
  const std::vector<std::int64_t> temporaries = lower(flow, fusion, schedule(flow, fusion), target, plan);
  plan_memory(temporaries, target, plan);
  log.note(plan);
  return plan;
}

}  // namespace weft::detail
