// What the examples do together, such as a mean over the batch, stays outside the threads. It divides their work into
// *stages*, and each stage that gains becomes one loop.

#include "compiler/loops/threads.hpp"

#include <algorithm>
#include <set>

#include "compiler/loops/example_cut.hpp"
#include "compiler/loops/rewriting.hpp"

namespace weft::detail {

namespace {

/// What one thread has to do, with the body of each loop counted once.
struct ThreadCost {
  std::int64_t ops = 0;
  std::int64_t work = 0;     // elements and multiply-adds
  std::int64_t kernels = 0;  // the ops that would start one if the batch ran them together
  std::int64_t most_elements = 0;
  std::int64_t most_work = 0;
  bool has_loop = false;
  bool waits_for_host = false;  // as a loop without a fixed length would

  void add(const Program& program, const Instruction& instruction) {
    const auto& [op, spec, operands, attributes] = instruction;
    if (const LoopDefinition* loop = loop_of(op, attributes)) {
      for (const Instruction& inner : loop->body.code) add(loop->body, inner);
      has_loop = true;
      waits_for_host = waits_for_host || loop->limit != Limit::length;
    } else if (kind_of(op) != OpKind::source && kind_of(op) != OpKind::view && op != Op::result) {
      const Shape& first = program[operands[0]].spec.shape;
      const std::int64_t elements =
          std::max(spec.shape.elements(), op == Op::gather || op == Op::matmul ? 0 : first.elements());
      const std::int64_t own_work = elements * (op == Op::matmul ? first.back() : 1);
      ++ops;
      work += own_work;
      kernels += kind_of(op) == OpKind::elementwise ? 0 : 1;
      most_elements = std::max(most_elements, elements);
      most_work = std::max(most_work, own_work);
    }
  }

  /// A thread does the elements of an op one after the other. That costs nothing once the examples fill the device.
  bool pays(std::int64_t examples) const {
    return waits_for_host || ((has_loop || kernels >= 8) && work <= ops * std::max<std::int64_t>(8, examples / 512));
  }
};

class Stages {
 public:
  Stages(const Program& program, std::int64_t examples, const Target& target)
      : program_(program),
        examples_(examples),
        cut_(program, {examples, examples}),
        levels_(program.code.size()),
        roots_(id_range(0, program.size())),
        is_exported_(program.code.size()) {
    for (ValueId id = 0; id < program.size(); ++id) place(id);
    for (Stage& stage : stages_) stage.is_threaded |= stage.cost.pays(examples);
    find_exports();
    for (Stage& stage : stages_) {
      if (!stage.is_threaded) continue;
      find_inputs(stage);
      is_sound_ = is_sound_ && count_buffers(stage) <= target.max_accesses;
      ops_ += stage.cost.ops;
    }
  }

  /// The ops that move into threads.
  std::int64_t ops() const { return is_sound_ ? ops_ : 0; }

  Program rewritten() && {
    result_ = {.constants = program_.constants, .input_count = program_.input_count};
    renamed_.assign(program_.code.size(), -1);
    for (const Stage& stage : stages_) {
      for (const ValueId id : stage.before) copy(id);
      if (stage.is_threaded) add_threads(stage);
      for (const ValueId id : stage.members) {
        if (!stage.is_threaded || (is_view(id) && renamed_[program_[id].operands[0]] >= 0)) copy(id);
      }
    }
    for (const ValueId output : program_.outputs) result_.outputs.push_back(renamed_[output]);
    return std::move(result_);
  }

 private:
  struct Stage {
    std::vector<ValueId> before;  // what stays outside the threads, and can run once the stage before has
    std::vector<ValueId> members;
    ThreadCost cost;
    bool is_threaded = false;
    std::vector<ValueId> exports;
    std::map<ValueId, CutValue> inputs;  // by their names in one example's Program
  };

  bool is_view(ValueId id) const { return kind_of(program_[id].op) == OpKind::view; }
  bool is_member(ValueId id) const { return cut_.holding(id).kind != Holding::open; }
  bool is_threaded(ValueId id) const { return is_member(id) && stages_[levels_[id]].is_threaded; }

  /// For an instruction that `cut_` has just taken.
  bool suits_thread(ValueId id) const {
    const auto& [op, spec, operands, attributes] = program_[id];
    const Holding& holding = cut_.holding(id);
    if (op == Op::result) return true;
    const bool follows_member = std::ranges::any_of(operands, [&](ValueId operand) { return is_member(operand); });
    // Here, a stand-in belongs to a loop around this Program, which takes steps for examples that are done.
    if (holding.kind == Holding::stand_in) return false;
    if (holding.kind == Holding::whole && !holding.is_private && examples_ > 1 && !follows_member) return false;
    ThreadCost cost;
    cost.add(cut_.own(), cut_.own()[cut_.share(id)]);
    if (op != Op::loop) return cost.most_work <= 128;
    return cost.most_elements <= 256 && cost.most_work <= 4096 && cost.pays(examples_);
  }

  void place(ValueId id) {
    const bool is_taken = cut_.add(id) && is_member(id) && suits_thread(id);
    if (!is_taken) cut_.forget(id);
    for (const ValueId operand : program_[id].operands)
      levels_[id] = std::max(levels_[id], levels_[operand] + (is_member(operand) && !is_taken ? 1 : 0));
    stages_.resize(std::max<std::size_t>(stages_.size(), levels_[id] + 1));
    Stage& stage = stages_[levels_[id]];
    (is_taken ? stage.members : stage.before).push_back(id);
    if (!is_taken) return;
    if (is_view(id)) roots_[id] = roots_[program_[id].operands[0]];
    if (program_[id].op != Op::result && !cut_.holding(id).is_private)
      stage.cost.add(cut_.own(), cut_.own()[cut_.share(id)]);
    // Only a thread can make such a value.
    stage.is_threaded |= cut_.holding(id).is_private || cut_.holding(id).kind == Holding::partial;
  }

  /// A view is never exported. Whoever needs it makes it again.
  void find_exports() {
    const auto use = [&](ValueId value, int threaded_level) {
      const ValueId root = roots_[value];
      is_sound_ = is_sound_ && (threaded_level >= 0 || !cut_.holding(value).is_private);
      if (!is_threaded(root) || levels_[root] == threaded_level || is_exported_[root]) return;
      is_exported_[root] = true;
      stages_[levels_[root]].exports.push_back(root);
    };
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (is_member(id) && is_view(id)) continue;
      for (const ValueId operand : program_[id].operands) use(operand, is_threaded(id) ? levels_[id] : -1);
    }
    for (const ValueId output : program_.outputs) use(output, -1);
  }

  void find_inputs(Stage& stage) const {
    const Program& own = cut_.own();
    std::map<ValueId, CutValue> given;
    for (const auto& [piece, share] : cut_.loads()) given[share] = piece;
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (is_member(id) && !is_view(id) && &stages_[levels_[id]] < &stage)
        given.try_emplace(cut_.share(id), id, cut_.holding(id).axis);
    }
    std::vector<bool> is_needed(own.code.size());
    for (const ValueId id : stage.exports) is_needed[cut_.share(id)] = true;
    for (ValueId share = own.size() - 1; share >= 0; --share) {
      if (!is_needed[share]) continue;
      if (const auto input = given.find(share); input != given.end()) {
        stage.inputs.insert(*input);
      } else {
        for (const ValueId operand : own[share].operands) is_needed[operand] = true;
      }
    }
  }

  /// The views of one value share its buffer.
  std::int64_t count_buffers(const Stage& stage) const {
    std::set<ValueId> buffers(stage.exports.begin(), stage.exports.end());
    for (const auto& [share, piece] : stage.inputs) {
      ValueId id = piece.first;
      while (id != ExampleCut::kExampleNumber && is_view(id)) id = program_[id].operands[0];
      buffers.insert(id);
    }
    return std::ssize(buffers);
  }

  void copy(ValueId id) {
    Instruction instruction = program_[id];
    for (ValueId& operand : instruction.operands) operand = renamed_[operand];
    renamed_[id] = result_.add(std::move(instruction));
  }

  /// With the examples on a new first axis. Negative if they share all of it.
  ValueId by_example(const CutValue& piece) {
    const auto [id, axis] = piece;
    if (id == ExampleCut::kExampleNumber) return result_.add({Op::iota, {{examples_}, DType::i64}});
    if (const auto stack = stacks_.find(id); stack != stacks_.end()) return stack->second;
    return axis == AxisSplit::kUncut ? -1 : add_shares(result_, renamed_[id], axis, examples_);
  }

  void add_threads(const Stage& stage) {
    LoopOperands<ValueId> inside;
    LoopOperands<ValueId> outside;
    for (const auto& [share, piece] : stage.inputs) {
      const ValueId scanned = by_example(piece);
      (scanned >= 0 ? inside.scanned : inside.captures).push_back(share);
      (scanned >= 0 ? outside.scanned : outside.captures).push_back(scanned >= 0 ? scanned : renamed_[piece.first]);
    }
    std::vector<ValueId> outputs;
    for (const ValueId id : stage.exports) outputs.push_back(cut_.share(id));
    Program body = cut(cut_.own(), inside.joined(), outputs);
    // The copy leaves a loop's carry in the thread's registers until the loop ends.
    for (ValueId& output : body.outputs) {
      const Instruction value = body[output];
      if (value.op == Op::result &&
          value.attributes.as<Ordinal>().number < definition(body[value.operands[0]]).carry_count)
        output = body.add({Op::copy, value.spec, {output}});
    }

    LoopDefinition kind;
    kind.name = "vmap";
    kind.length = examples_;
    kind.residence = Residence::thread;
    const auto loop = kind.with_body(std::move(body), 0, static_cast<int>(inside.scanned.size()));
    const std::vector<ValueId> stacks = add_results(result_, add_loop_op(result_, loop, outside.joined()));
    for (std::size_t index = 0; index < stacks.size(); ++index) {
      const ValueId id = stage.exports[index];
      stacks_[id] = stacks[index];
      renamed_[id] = add_joined(result_, stacks[index], cut_.holding(id), program_[id].spec.shape);
    }
  }

  const Program& program_;
  std::int64_t examples_;
  ExampleCut cut_;
  std::vector<Stage> stages_;
  // Per value of the Program.
  std::vector<int> levels_;     // its stage
  std::vector<ValueId> roots_;  // what a member is a view of
  std::vector<bool> is_exported_;
  /// False if a private value would leave the threads, or a kernel would have too many arguments.
  bool is_sound_ = true;
  std::int64_t ops_ = 0;

  Program result_;
  std::vector<ValueId> renamed_;
  std::map<ValueId, ValueId> stacks_;  // from an exported value, to the result of its loop
};

/// The sizes of the batches that steer a loop.
void find_loop_batches(const Program& program, std::set<std::int64_t>& sizes) {
  for (const auto& [op, spec, operands, attributes] : program.code) {
    if (const LoopDefinition* loop = loop_of(op, attributes)) find_loop_batches(loop->body, sizes);
    if (kind_of(op) == OpKind::reduction && attributes.as<ReducedAxes>().steers_loop)
      sizes.insert(extent(program[operands[0]].spec.shape, attributes.as<ReducedAxes>().axes));
  }
}

std::set<std::int64_t> batch_candidates(const Program& program) {
  constexpr std::int64_t kLeastBatch = 17;
  std::set<std::int64_t> sizes;
  for (const auto& [op, spec, operands, attributes] : program.code) {
    if (kind_of(op) != OpKind::source && op != Op::result) continue;
    for (const std::int64_t size : spec.shape) {
      if (size >= kLeastBatch) sizes.insert(size);
    }
  }
  while (sizes.size() > 3) sizes.erase(sizes.begin());
  find_loop_batches(program, sizes);
  sizes.insert(1);
  return sizes;
}

}  // namespace

std::optional<Program> give_examples_threads(const Program& program, const Target& target) {
  const auto has_every_axis = [](const Instruction& instruction) { return instruction.spec.shape.rank() == kMaxRank; };
  if (target.resident_groups == 0 || (program.size() < 16 && !has_loops(program)) ||
      std::ranges::any_of(program.code, has_every_axis)) {
    return std::nullopt;
  }
  std::unique_ptr<Stages> best;
  std::int64_t most = 0;
  for (const std::int64_t examples : batch_candidates(program)) {
    auto stages = std::make_unique<Stages>(program, examples, target);
    // One thread for everything is the last resort.
    const std::int64_t score = stages->ops() * (examples > 1 ? 2 : 1);
    if (score > 0 && score >= most) std::tie(best, most) = std::pair{std::move(stages), score};
  }
  return best ? std::optional(std::move(*best).rewritten()) : std::nullopt;
}

}  // namespace weft::detail
