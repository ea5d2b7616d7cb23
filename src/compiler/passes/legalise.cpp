#include "compiler/passes/legalise.hpp"

#include <algorithm>
#include <limits>

#include "compiler/passes/complex_math.hpp"
#include "core/dispatch.hpp"
#include "ir/compound.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

using formula::Complex;
using formula::Term;

/// Whether an op never looks at the elements that it handles.
bool only_moves(Op op) {
  const OpKind kind = kind_of(op);
  if (kind == OpKind::source) return op != Op::iota;
  return kind == OpKind::view || kind == OpKind::compound || op == Op::result || op == Op::copy || op == Op::gather ||
         op == Op::put || op == Op::pad || op == Op::concat || op == Op::refine;
}

/// The float32 that rounds to the neighbour of `x` in a half type. The step is between 1/2 and 3/2 of their distance.
Term towards(Term x, Term target, const FloatInfo& half) {
  const Term step = maximum(abs(x) * (0.625 * half.eps), half.smallest_normal * half.eps);
  const Term moved = copysign(x + copysign(step, target - x), where(x == 0, target, x));
  const Term next = where(abs(x) == std::numeric_limits<double>::infinity(), copysign(half.max, x), moved);
  return where(x < target || target < x, next, where(x == target, target, x + target));
}

/// Every value keeps its dtype. A computed complex one is a `make_complex`, which its users look through, so it is
/// interleaved only if something stores or moves it.
class Legaliser {
 public:
  explicit Legaliser(Program& result) : result_(result) {}

  ValueId rewrite(Instruction instruction) {
    if (const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes)) {
      instruction.attributes = loop->with_body(legalise(loop->body), loop->carry_count, loop->scanned_count);
    }
    if (only_moves(instruction.op)) return result_.add(std::move(instruction));
    const DType wanted = instruction.spec.dtype;
    if (instruction.op == Op::cast) return convert(instruction.operands[0], wanted);
    if (instruction.op == Op::iota) {
      instruction.spec.dtype = is_half(wanted) ? DType::f32 : real_dtype(wanted);
      return convert(result_.add(std::move(instruction)), wanted);
    }
    if (std::ranges::any_of(instruction.operands, [&](ValueId id) { return is_complex(dtype(id)); })) {
      return on_parts(instruction);
    }
    if (is_half(wanted)) instruction.spec.dtype = DType::f32;
    for (ValueId& operand : instruction.operands) {
      if (is_half(dtype(operand))) operand = convert(operand, DType::f32);
    }
    if (instruction.op == Op::nextafter && is_half(wanted)) {
      return convert(towards(term(instruction.operands[0]), term(instruction.operands[1]), finfo(wanted)).id(), wanted);
    }
    return convert(result_.add(std::move(instruction)), wanted);
  }

 private:
  Term term(ValueId id) { return {result_, id}; }
  DType dtype(ValueId id) const { return result_[id].spec.dtype; }

  ValueId convert(ValueId id, DType to) {
    const DType from = dtype(id);
    if (from == to) return id;
    if (is_complex(from) || is_complex(to)) {
      const auto [re, im] = parts(id);
      if (to == DType::boolean) return (!(re == 0 && im == 0)).id();
      return join({term(convert(re.id(), real_dtype(to))), term(convert(im.id(), real_dtype(to)))});
    }
    return cast(is_half(from) || is_half(to) ? cast(term(id), DType::f32) : term(id), to).id();
  }

  ValueId join(Complex z) {
    return Term::apply(Op::make_complex, {z.re, z.im}, result_type(z.re.dtype(), DType::c64)).id();
  }

  /// Both have the value's shape. It may be real.
  Complex parts(ValueId id) {
    const Instruction value = result_[id];
    const Spec spec{value.spec.shape, real_dtype(value.spec.dtype), value.spec.device};
    const auto fill = [&](double number) {
      return term(result_.add({Op::fill, spec, {}, FillValue{Scalar(number).to(spec.dtype)}}));
    };
    const auto of = [&](Op op, ValueId operand) { return term(result_.add({op, spec, {operand}})); };
    if (!is_complex(value.spec.dtype)) return {term(id), fill(0)};
    if (value.op == Op::fill) {
      const auto number = value.attributes.as<FillValue>().value.as<std::complex<double>>();
      return {fill(number.real()), fill(number.imag())};
    }
    if (value.op != Op::make_complex) return {of(Op::real, id), of(Op::imag, id)};
    return {of(Op::broadcast, value.operands[0]), of(Op::broadcast, value.operands[1])};
  }

  /// The same op, on real operands.
  Term again(Instruction instruction, std::vector<ValueId> operands) {
    instruction.spec.dtype = real_dtype(instruction.spec.dtype);
    instruction.operands = std::move(operands);
    return term(result_.add(std::move(instruction)));
  }

  /// An op that is real-linear in its complex operands, and so acts on each part alone.
  ValueId on_each_part(const Instruction& instruction) {
    std::vector<ValueId> real = instruction.operands;
    std::vector<ValueId> imag = instruction.operands;
    for (std::size_t index = 0; index < real.size(); ++index) {
      if (!is_complex(dtype(real[index]))) continue;
      const Complex z = parts(real[index]);
      real[index] = z.re.id();
      imag[index] = z.im.id();
    }
    return join({again(instruction, std::move(real)), again(instruction, std::move(imag))});
  }

  ValueId on_parts(const Instruction& instruction) {
    const Op op = instruction.op;
    const ValueId first = instruction.operands.front();
    const ValueId last = instruction.operands.back();
    const bool scales = !is_complex(dtype(last)) || (!is_complex(dtype(first)) && op != Op::divide);
    if (scales || op == Op::sum) return on_each_part(instruction);

    const Complex z = parts(first);
    if (op == Op::real) return z.re.id();
    if (op == Op::imag) return z.im.id();
    if (instruction.operands.size() == 1) return join(complex_function(op, z));

    const Complex w = parts(last);
    if (op == Op::equal) return (z.re == w.re && z.im == w.im).id();
    if (op == Op::not_equal) return (!(z.re == w.re && z.im == w.im)).id();
    if (op != Op::matmul && !is_convolution(op)) return join(complex_function(op, z, w));
    const auto times = [&](Term a, Term b) { return again(instruction, {a.id(), b.id()}); };
    return join({times(z.re, w.re) - times(z.im, w.im), times(z.re, w.im) + times(z.im, w.re)});
  }

  Program& result_;
};

}  // namespace

bool is_native(const Program& program) {
  return std::ranges::all_of(program.code, [](const Instruction& instruction) {
    const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes);
    return is_native(instruction.spec.dtype) && (loop == nullptr || is_native(loop->body));
  });
}

Program legalise(const Program& program) {
  return rewritten(program, [](ValueId, Instruction instruction, Program& result) {
    return Legaliser(result).rewrite(std::move(instruction));
  });
}

}  // namespace weft::detail
