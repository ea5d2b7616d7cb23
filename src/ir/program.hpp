#pragma once

#include <span>
#include <vector>

#include "core/array.hpp"
#include "ir/op.hpp"

namespace weft::detail {

/// The position of an instruction in its Program, and so the name of its result.
using ValueId = int;

struct Instruction {
  Op op;
  Spec spec;
  std::vector<ValueId> operands{};
  Attributes attributes{};

  bool operator==(const Instruction&) const = default;
};

std::size_t hash_of(const Instruction& instruction);

/// A closed, flat function. The first `input_count` instructions are its inputs, and operands precede their users.
struct Program {
  std::vector<Instruction> code{};
  std::vector<ValueId> outputs{};
  std::vector<Array> constants{};
  int input_count = 0;

  int size() const { return static_cast<int>(code.size()); }
  const Instruction& operator[](ValueId id) const { return code[id]; }

  ValueId add(Instruction instruction) {
    code.push_back(std::move(instruction));
    return size() - 1;
  }
  ValueId add_input(const Spec& spec) { return add({Op::input, spec, {}, Ordinal{input_count++}}); }
  /// A filled array becomes a `fill`, whose value the compiler sees.
  ValueId add_constant(const Array& array);
  ValueId add_result(ValueId compound, std::int64_t index);
  /// Adds the instructions of `other`, applied to `arguments`, and returns its outputs.
  std::vector<ValueId> append(const Program& other, std::span<const ValueId> arguments);

  Device device() const;
};

/// The part of `program` that computes `outputs` from `inputs`, which may be any of its values that suffice.
Program cut(const Program& program, std::span<const ValueId> inputs, std::span<const ValueId> outputs);

/// Drops the instructions and the constants that no output needs. The inputs stay.
Program without_dead_code(Program program);

/// A `composite` as a function of its inputs, in simpler ops.
Program definition_of(const Program& program, ValueId composite);

/// first, ..., last - 1.
std::vector<ValueId> id_range(ValueId first, ValueId last);

}  // namespace weft::detail
