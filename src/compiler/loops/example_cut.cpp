// Under `vmap`, the examples meet only to steer a loop: to ask whether any is still running, and to choose a stand-in
// for those that are not. Those reductions are marked. A thread that leaves them out runs a batch of one.

#include "compiler/loops/example_cut.hpp"

#include <algorithm>
#include <bit>

#include "compiler/loops/rewriting.hpp"

namespace weft::detail {

namespace {

constexpr Holding kWholeHolding{Holding::whole};
constexpr Holding kPartialHolding{Holding::partial};

Holding cut_on(int axis) { return axis == AxisSplit::kUncut ? kWholeHolding : Holding{Holding::cut, axis}; }

bool steers_loop(const Instruction& instruction) {
  return kind_of(instruction.op) == OpKind::reduction && instruction.attributes.as<ReducedAxes>().steers_loop;
}

/// The operands in which an op is linear, if the others are held fixed.
struct Linearity {
  std::uint32_t operands = 0;
  bool in_each_alone = false;  // as a product is. A sum is linear in all at once
};

Linearity linearity_of(const Instruction& instruction) {
  using enum Op;
  if (kind_of(instruction.op) == OpKind::view) return {0b1};
  switch (instruction.op) {
    case cast: return {is_floating(instruction.spec.dtype) && !is_half(instruction.spec.dtype) ? 0b1U : 0};
    case copy:
    case negative:
    case sum:
    case pad:
    case divide:
    case gather: return {0b1};
    case add:
    case subtract: return {0b11};
    case concat: return {instruction.operands.size() < 32 ? ~0U : 0};
    case where: return {0b110};
    case scatter_add: return {0b101};
    case multiply:
    case times_slope:
    case mul_or_zero:
    case matmul: return {0b11, true};
    default: return {};
  }
}

}  // namespace

ExampleCut::ExampleCut(const Program& batch, Division division, bool splits_sums)
    : batch_(batch),
      rows_(division.rows),
      examples_(division.examples),
      splits_sums_(splits_sums),
      holdings_(batch.code.size()),
      shares_(batch.code.size(), kNone) {}

Spec ExampleCut::share_spec(ValueId id, int axis) const {
  Spec spec = batch_[id].spec;
  if (axis != AxisSplit::kUncut) spec.shape[axis] /= examples_;
  return spec;
}

Holding ExampleCut::by_shape(ValueId id) const {
  const Shape& shape = shape_of(id);
  const auto* found = std::ranges::find(shape, rows_);
  return found == shape.end() || examples_ == 1 ? kWholeHolding : cut_on(static_cast<int>(found - shape.begin()));
}

bool ExampleCut::hold(ValueId id, const Holding& holding, ValueId share) {
  holdings_[id] = holding;
  shares_[id] = share;
  return true;
}

void ExampleCut::forget(ValueId id) { hold(id, {}, kNone); }

void ExampleCut::keep_whole(ValueId id) { hold(id, kWholeHolding, load(id, AxisSplit::kUncut)); }

ValueId ExampleCut::held_as(ValueId id, const Holding& wanted) {
  const Holding& holding = holdings_[id];
  if (wanted.kind == Holding::partial && holding.kind != Holding::partial)
    return holding.is_private ? kNone : as_first_term(held_as(id, kWholeHolding));
  if (holding.kind == Holding::open) return load(id, wanted.axis);
  return holding.kind == wanted.kind && holding.axis == wanted.axis ? shares_[id] : kNone;
}

ValueId ExampleCut::load(ValueId id, int axis) {
  const Spec spec = id == kExampleNumber ? Spec{{}, DType::i64} : share_spec(id, axis);
  const Op op = id == kExampleNumber ? Op::input : batch_[id].op;
  if (op == Op::fill) return own_.add({op, spec, {}, batch_[id].attributes});
  if (op == Op::iota) return load_positions(id, axis);
  const auto [entry, is_new] = loads_.try_emplace({id, axis});
  if (is_new) entry->second = own_.add({Op::input, spec});
  return entry->second;
}

ValueId ExampleCut::load_positions(ValueId iota, int axis) {
  const Spec spec = share_spec(iota, axis);
  if (axis == AxisSplit::kUncut) return own_.add({Op::iota, spec});
  if (extent(spec.shape, all_axes(axis)) > 1) return kNone;
  const Spec number{{}, DType::i64};
  const Spec positions{spec.shape, DType::i64};
  const ValueId each = own_.add({Op::fill, number, {}, FillValue{Scalar(spec.shape.elements())}});
  const ValueId first = own_.add({Op::multiply, number, {load(kExampleNumber, AxisSplit::kUncut), each}});
  const ValueId all = own_.add({Op::add, positions, {first, own_.add({Op::iota, positions})}});
  return spec.dtype == DType::i64 ? all : own_.add({Op::cast, spec, {all}});
}

/// The first example's thread keeps the value, and the others have zeros.
ValueId ExampleCut::as_first_term(ValueId share) {
  if (share == kNone) return kNone;
  const auto [op, spec, operands, attributes] = own_[share];
  if (op == Op::fill && attributes.as<FillValue>().value.as<double>() == 0) return share;
  const auto zero = [&](DType dtype) { return own_.add({Op::fill, {{}, dtype}, {}, FillValue{Scalar(0).to(dtype)}}); };
  const ValueId number = load(kExampleNumber, AxisSplit::kUncut);
  const ValueId is_first = own_.add({Op::equal, {{}, DType::boolean}, {number, zero(DType::i64)}});
  return own_.add({Op::where, spec, {is_first, share, zero(spec.dtype)}});
}

bool ExampleCut::add(ValueId id) {
  const auto& [op, spec, operands, attributes] = batch_[id];
  if (op == Op::loop) return add_loop(id);
  if (spec.shape.elements() == 0 || is_complex(spec.dtype) || op == Op::host || kind_of(op) == OpKind::window)
    return false;
  if (kind_of(op) == OpKind::source) return true;
  if (op == Op::result) {
    if (holdings_[operands[0]].kind == Holding::open) return false;
    const LoopResult& result = loop_results_.at(operands[0])[attributes.as<Ordinal>().number];
    return hold(id, result.holding, result.share);
  }

  const auto has = [&](Holding::Kind kind) {
    return std::ranges::any_of(batch_[id].operands, [&](ValueId operand) { return holdings_[operand].kind == kind; });
  };
  if (has(Holding::partial)) return splits_sums_ && add_linear(id);
  if (has(Holding::stand_in)) {
    const Holding stand_in = holdings_[operands.back()];
    if (kind_of(op) == OpKind::view) return add_share(id, stand_in, {stand_in});
    const ValueId own = op == Op::gather ? held_as(operands[0], cut_on(attributes.axis())) : kNone;
    uses_stand_in_ = true;
    return own != kNone && hold(id, {.kind = Holding::whole, .is_private = true}, own);
  }
  if (steers_loop(batch_[id]) && examples_ > 1 &&
      spec.shape.elements() * examples_ == shape_of(operands[0]).elements()) {
    const int axis = std::countr_zero(attributes.as<ReducedAxes>().axes);
    if (const ValueId own = held_as(operands[0], cut_on(axis)); own != kNone)
      return hold(id, {.kind = op == Op::min ? Holding::stand_in : Holding::whole, .is_private = true},
                  own_.add({Op::copy, spec, {own}}));
  }

  const std::optional<AxisSplit> split = find_split(id);
  if (!split) return add_share(id, kWholeHolding, std::vector(operands.size(), kWholeHolding));
  if (split->is_sum() && !splits_sums_) return false;
  std::vector<Holding> wanted;
  std::ranges::transform(split->operand_axes, std::back_inserter(wanted), cut_on);
  return add_share(id, split->is_sum() ? kPartialHolding : cut_on(split->result_axis), wanted);
}

/// The split that agrees with how the operands are held. If none is cut yet, the sizes of the axes decide.
std::optional<AxisSplit> ExampleCut::find_split(ValueId id) const {
  if (examples_ == 1) return std::nullopt;
  Instruction instruction = batch_[id];
  // A check fails in the thread that meets the bad value.
  if (instruction.op == Op::require) instruction.op = Op::add;
  for (const AxisSplit& split : splits_of(batch_, instruction)) {
    const std::int64_t size = split.is_sum() ? 0 : instruction.spec.shape[split.result_axis];
    bool fits = size % examples_ == 0 && split.operand_axes.size() == instruction.operands.size();
    bool is_batch = size == rows_;
    for (std::size_t index = 0; fits && index < instruction.operands.size(); ++index) {
      const ValueId operand = instruction.operands[index];
      const int axis = split.operand_axes[index];
      const std::int64_t own_size = axis == AxisSplit::kUncut ? 0 : shape_of(operand)[axis];
      const Holding& holding = holdings_[operand];
      fits = holding.kind == Holding::open ? own_size % examples_ == 0 : holding.axis == axis;
      is_batch = is_batch || own_size == rows_ || holding.kind == Holding::cut;
    }
    if (fits && is_batch) return split;
  }
  return std::nullopt;
}

bool ExampleCut::add_share(ValueId id, Holding holding, const std::vector<Holding>& operands) {
  Instruction share = batch_[id];
  share.spec = share_spec(id, holding.axis);
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Holding& given = holdings_[share.operands[index]];
    // An example's result is right, however many steps its own loop took to make it.
    holding.is_private |= given.is_private && (given.kind != Holding::whole || holding.kind == Holding::whole);
    share.operands[index] = held_as(share.operands[index], operands[index]);
    if (share.operands[index] == kNone) return false;
  }
  return hold(id, holding, own_.add(std::move(share)));
}

/// For an op on a sum over the batch, such as the gradient of a parameter that the examples share.
bool ExampleCut::add_linear(ValueId id) {
  const Linearity linearity = linearity_of(batch_[id]);
  std::vector<Holding> wanted;
  for (const ValueId operand : batch_[id].operands) {
    const Holding& given = holdings_[operand];
    const bool is_linear = wanted.size() < 32 && (linearity.operands >> wanted.size() & 1) != 0;
    const bool has_factor = std::ranges::count(wanted, kPartialHolding) > 0;
    const bool is_term = is_linear && (!linearity.in_each_alone || (given.kind == Holding::partial && !has_factor));
    if (!is_term && given.is_private) return false;
    wanted.push_back(is_term ? kPartialHolding : kWholeHolding);
  }
  return add_share(id, kPartialHolding, wanted);
}

bool ExampleCut::add_loop(ValueId id) {
  const LoopDefinition& loop = definition(batch_[id]);
  const std::vector<ValueId>& operands = batch_[id].operands;
  if (loop.residence != Residence::none) return false;
  std::vector<Holding> inputs;
  for (ValueId input = 0; input < loop.body.input_count; ++input) {
    Holding& holding = inputs.emplace_back(holdings_[operands[input]]);
    if (input < loop.carry_count && holding.kind == Holding::open) holding = by_shape(operands[input]);
    const bool is_scanned = input >= loop.carry_count && input < loop.carry_count + loop.scanned_count;
    if (is_scanned && holding.kind == Holding::cut && holding.axis-- == 0) return false;
  }
  // What a step makes of a carry holds for the next step too. So the body is cut again until nothing changes.
  for (;;) {
    const bool has_own_limit = loop.limit == Limit::count ? holdings_[operands.back()].is_private
                                                          : loop.limit == Limit::condition && inputs[0].is_private;
    std::vector<Holding> seen = inputs;
    // A loop that stops at its thread's own count reads only the part of a stack that was written.
    for (Holding& slice : std::span(seen).subspan(loop.carry_count, loop.scanned_count)) {
      if (has_own_limit && slice.kind == Holding::cut) slice.is_private = false;
    }
    ExampleCut body(loop.body, {rows_, examples_}, loop.is_backward);
    if (!body.add_body(seen)) return false;
    const std::vector<Holding> before = inputs;
    for (int carry = 0; carry < loop.carry_count; ++carry) {
      const Holding& next = body.holding(loop.body.outputs[carry]);
      inputs[carry].is_private |= next.is_private;
      if (next.kind == Holding::partial && inputs[carry].kind == Holding::whole) inputs[carry].kind = next.kind;
    }
    if (inputs == before)
      return (has_own_limit || !body.uses_stand_in_) && finish_loop(id, inputs, has_own_limit, body);
  }
}

bool ExampleCut::add_body(const std::vector<Holding>& inputs) {
  for (ValueId id = 0; id < batch_.size(); ++id) {
    if (id >= batch_.input_count) {
      if (!add(id)) return false;
    } else if (inputs[id].kind != Holding::open) {
      hold(id, inputs[id], own_.add({Op::input, share_spec(id, inputs[id].axis)}));
    }
  }
  return true;
}

bool ExampleCut::finish_loop(ValueId id, const std::vector<Holding>& inputs, bool has_own_limit, ExampleCut& body) {
  const LoopDefinition& loop = definition(batch_[id]);
  const std::vector<ValueId>& operands = batch_[id].operands;
  std::vector<LoopResult> results;
  std::vector<ValueId> outputs;
  for (const ValueId output : loop.body.outputs) {
    const bool is_carry = std::ssize(outputs) < loop.carry_count;
    Holding holding = is_carry ? inputs[outputs.size()] : body.holding(output);
    if (holding.kind == Holding::open) holding = body.by_shape(output);
    outputs.push_back(body.held_as(output, holding));
    if (!is_carry && holding.kind == Holding::cut) ++holding.axis;
    holding.is_private |= has_own_limit && (!is_carry || holding.kind == Holding::whole);
    results.push_back({holding, kNone});
  }

  LoopOperands<ValueId> inside;
  LoopOperands<ValueId> outside;
  const auto pass = [&](ValueId input, ValueId share, Holding holding) {
    const bool is_carry = input >= 0 && input < loop.carry_count;
    const bool is_scanned = input >= loop.carry_count && input < loop.carry_count + loop.scanned_count;
    const auto part = is_carry ? &LoopOperands<ValueId>::carries
                               : (is_scanned ? &LoopOperands<ValueId>::scanned : &LoopOperands<ValueId>::captures);
    if (is_scanned && holding.kind == Holding::cut) ++holding.axis;
    (inside.*part).push_back(share);
    (outside.*part).push_back(input == kExampleNumber ? load(input, holding.axis) : held_as(operands[input], holding));
  };
  for (ValueId input = 0; input < loop.body.input_count; ++input) {
    if (inputs[input].kind != Holding::open) pass(input, body.share(input), inputs[input]);
  }
  for (const auto& [piece, share] : body.loads()) pass(piece.first, share, cut_on(piece.second));
  if (loop.limit == Limit::count) outside.count = {held_as(operands.back(), kWholeHolding)};
  if (loop.limit == Limit::condition && has_own_limit && !holdings_[operands[0]].is_private)
    outside.carries[0] = own_condition(batch_[id], inputs);
  if (std::ranges::count(outputs, kNone) + std::ranges::count(outside.joined(), kNone) > 0) return false;

  const auto own_loop = loop.with_body(cut(body.own(), inside.joined(), outputs), loop.carry_count,
                                       static_cast<int>(inside.scanned.size()));
  const ValueId share = add_loop_op(own_, own_loop, outside.joined());
  for (int index = 0; index < std::ssize(results); ++index) results[index].share = own_.add_result(share, index);
  loop_results_[id] = std::move(results);
  const auto is_cut = [](const LoopResult& result) { return result.holding.kind != Holding::whole; };
  return hold(id, {std::ranges::any_of(loop_results_[id], is_cut) ? Holding::cut : Holding::whole}, share);
}

/// Whether any example takes the first step may have been computed for the whole batch. A thread asks its own example,
/// whose flag is the carry from which each step computes the condition.
ValueId ExampleCut::own_condition(const Instruction& loop, const std::vector<Holding>& inputs) {
  const Program& body = definition(loop).body;
  const Instruction& condition = body[body.outputs[0]];
  if (condition.op != Op::reshape || !steers_loop(body[condition.operands[0]])) return kNone;
  const auto carry = std::ranges::find(body.outputs, body[condition.operands[0]].operands[0]) - body.outputs.begin();
  if (carry >= definition(loop).carry_count || inputs[carry].kind != Holding::cut) return kNone;
  const ValueId flag = held_as(loop.operands[carry], inputs[carry]);
  return flag == kNone ? kNone : add_reshape(own_, flag, {});
}

ValueId add_shares(Program& program, ValueId id, int axis, std::int64_t count) {
  const Shape shape = program[id].spec.shape;
  return add_move(program, add_reshape(program, id, splice(shape, axis, 1, {count, shape[axis] / count})), axis, 0);
}

ValueId add_joined(Program& program, ValueId stack, const Holding& holding, const Shape& shape) {
  const Spec one{with_size(program[stack].spec.shape, 0, 1), program[stack].spec.dtype};
  if (holding.kind == Holding::cut) return add_reshape(program, add_move(program, stack, 0, holding.axis), shape);
  const Instruction joined = holding.kind == Holding::partial
                                 ? Instruction{Op::sum, one, {stack}, ReducedAxes{axis_bit(0)}}
                                 : Instruction{Op::slice, one, {stack}, SliceRange{0}};
  return add_reshape(program, program.add(joined), shape);
}

}  // namespace weft::detail
