// The Program is replayed twice. The first time, each routine becomes ordinary ops, which may be complex. `legalise`
// then leaves only ops that move complex numbers, and the second time those move each part.

#include "portable/lower.hpp"

#include "compiler/passes/legalise.hpp"
#include "core/fail.hpp"
#include "portable/routines.hpp"
#include "tensor/compound.hpp"
#include "transform/control/custom.hpp"
#include "transform/control/loop.hpp"
#include "transform/trace.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail::portable {

namespace {

/// For each value: itself, or its real and its imaginary part.
using Values = std::vector<Leaves>;

bool has_any(const Program& program, bool (*is_wanted)(const Instruction&)) {
  bool is_found = false;
  for_each_instruction(program, [&](const Instruction& instruction) { is_found |= is_wanted(instruction); });
  return is_found;
}

Leaves all_parts(const Values& values) {
  Leaves parts;
  for (const Leaves& value : values) parts.insert(parts.end(), value.begin(), value.end());
  return parts;
}

class Replayer {
 public:
  Replayer(const Program& program, bool splits) : program_(program), splits_(splits) {}

  /// From all the parts of the inputs to those of the outputs.
  Leaves run(Leaves inputs) {
    for (const Instruction& instruction : program_.code) {
      if (instruction.op == Op::input) {
        values_.push_back(take_front(inputs, part_count(instruction.spec)));
      } else {
        values_.push_back(kind_of(instruction.op) == OpKind::compound ? compound(instruction) : single(instruction));
      }
    }
    return all_parts(values_of(program_.outputs));
  }

 private:
  std::size_t part_count(const Spec& spec) const { return splits_ && is_complex(spec.dtype) ? 2 : 1; }

  Values values_of(const std::vector<ValueId>& ids) const {
    Values values;
    for (const ValueId id : ids) values.push_back(values_[id]);
    return values;
  }

  Leaves single(Instruction instruction) const {
    const Op op = instruction.op;
    const Values operands = values_of(instruction.operands);
    if (op == Op::result) {
      Leaves all = operands[0];
      const std::vector<Spec>& specs = program_[instruction.operands[0]].attributes.definition().results;
      for (int skipped = 0; skipped < instruction.attributes.as<Ordinal>().number; ++skipped)
        take_front(all, part_count(specs[skipped]));
      return take_front(all, part_count(instruction.spec));
    }
    const Leaves parts = all_parts(operands);
    if (parts.size() == operands.size() && part_count(instruction.spec) == 1)
      return {replay_one(program_, instruction, parts)};
    if (op == Op::real || op == Op::imag) return {parts[op == Op::imag ? 1 : 0]};
    if (op == Op::make_complex)
      return {broadcast_to(parts[0], instruction.spec.shape), broadcast_to(parts[1], instruction.spec.shape)};
    if (op == Op::composite) return operands[0];
    if (op == Op::fill || op == Op::constant) {
      const Tensor whole = source_value(program_, instruction);
      return {real(whole), imag(whole)};
    }
    instruction.spec.dtype = real_dtype(instruction.spec.dtype);
    Leaves firsts, lasts;
    for (const Leaves& operand : operands) {
      firsts.push_back(operand.front());
      lasts.push_back(operand.back());
    }
    Leaves moved{replay_one(program_, instruction, firsts), replay_one(program_, instruction, lasts)};
    moved.resize(part_count(program_[static_cast<ValueId>(values_.size())].spec));
    return moved;
  }

  Leaves compound(const Instruction& instruction) const {
    const auto& [op, spec, ids, attributes] = instruction;
    const Values operands = values_of(ids);
    if (const LoopDefinition* loop = loop_of(op, attributes)) {
      const auto [carries, scanned, captures, count] = LoopOperands<Leaves>::split(*loop, operands);
      return run_loop(loop_kind(loop->name, loop->length, loop->limit, loop->reverse),
                      {all_parts(carries), all_parts(scanned), all_parts(captures), all_parts(count)},
                      [&](const LoopLeaves& in) { return Replayer(loop->body, splits_).run(in.joined()); });
    }
    const Leaves parts = all_parts(operands);
    if (routine_of(op, attributes) != nullptr) return in_ordinary_ops(attributes.definition<HostDefinition>(), parts);
    if (const HostDefinition* linear = op == Op::custom ? fourier_transform_at(ids.back()) : nullptr)
      return in_ordinary_ops(*linear, operands[0]);
    const Definition& definition = attributes.definition();
    const bool has_pairs = std::ranges::any_of(definition.results, [&](const Spec& x) { return part_count(x) > 1; });
    if (parts.size() == operands.size() && !has_pairs)
      return apply_compound(op, attributes.as<SharedDefinition>(), parts);
    if (op == Op::host) fail("'{}' is a host op, whose C++ no file can hold", definition.name);

    const auto refuse = [](const Leaves&, const Leaves&, const Flags&) -> Leaves {
      fail("a file cannot hold a derivative rule on complex numbers");
    };
    Values results = operands;
    const Values given = take_front(results, operands.size() - definition.results.size());
    return with_both_rules(definition.name, all_parts(results), all_parts(given), {}, refuse, refuse);
  }

  /// Null unless that gives the value. In ordinary ops it is linear, and needs no rule for its derivatives.
  const HostDefinition* fourier_transform_at(ValueId id) const {
    while (program_[id].op == Op::stop_gradient || program_[id].op == Op::result) id = program_[id].operands[0];
    const auto& [op, spec, operands, attributes] = program_[id];
    const bool is_found = routine_of(op, attributes) != nullptr && attributes.definition().name.starts_with("fft::");
    return is_found ? &attributes.definition<HostDefinition>() : nullptr;
  }

  const Program& program_;
  bool splits_;
  /// A compound op has the parts of all its results.
  Values values_;
};

std::vector<Spec> specs_of_inputs(const Program& program) {
  std::vector<Spec> specs;
  for (ValueId id = 0; id < program.input_count; ++id) specs.push_back(program[id].spec);
  return specs;
}

Program without_complex(const Program& program) {
  std::vector<Spec> specs = specs_of_inputs(program);
  for (Spec& spec : specs) spec = in_pairs(spec);
  const auto in_parts = [&](const Leaves& inputs) {
    Leaves parts;
    for (ValueId id = 0; id < program.input_count; ++id)
      parts = join(parts, is_complex(program[id].spec.dtype)
                              ? Leaves{moveaxis(inputs[id], -1, 0)[0], moveaxis(inputs[id], -1, 0)[1]}
                              : Leaves{inputs[id]});
    parts = Replayer(program, true).run(parts);
    Leaves outputs;
    for (const ValueId id : program.outputs)
      outputs.push_back(is_complex(program[id].spec.dtype) ? stack(take_front(parts, 2), -1) : take_front(parts, 1)[0]);
    return outputs;
  };
  return trace(in_parts, specs).program;
}

}  // namespace

Program lowered(const Program& program) {
  const bool has_routines =
      has_any(program, [](const Instruction& x) { return routine_of(x.op, x.attributes) != nullptr; });
  const auto in_ops = [&](const Leaves& inputs) { return Replayer(program, false).run(inputs); };
  const Program plain = has_routines ? trace(in_ops, specs_of_inputs(program)).program : program;
  const bool has_complex = has_any(plain, [](const Instruction& x) { return is_complex(x.spec.dtype); });
  return has_complex ? without_complex(legalise(plain)) : plain;
}

Tensor in_pairs(const Tensor& x) { return is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : x; }

Spec in_pairs(const Spec& spec) {
  if (!is_complex(spec.dtype)) return spec;
  return {splice(spec.shape, spec.shape.rank(), 0, {2}), real_dtype(spec.dtype), spec.device};
}

}  // namespace weft::detail::portable
