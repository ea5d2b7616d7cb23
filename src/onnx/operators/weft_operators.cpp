// What ONNX lacks, Weft writes as local functions, whose bodies give the values. Their derivatives, and some results on
// infinities, need the ops themselves, which these operators bring back.

#include "io/stored.hpp"
#include "onnx/import/frame.hpp"
#include "onnx/operators/helpers.hpp"
#include "ops/building.hpp"
#include "tensor/compound.hpp"
#include "transform/control/custom.hpp"

namespace weft::detail::onnx {

namespace {

/// The operands of an element-wise op, which checks nothing itself.
Leaves operands_for(const Call& c, Op op) {
  Leaves operands = c.from(0);
  DType dtype = DType::boolean;
  for (const Tensor& x : operands) dtype = result_type(dtype, x.dtype());
  const bool takes_integers = op == Op::floor_divide || op == Op::remainder || op == Op::mul_or_zero;
  const bool fits = op == Op::threefry ? dtype == DType::u64
                    : op == Op::shift_left || op == Op::shift_right
                        ? is_integer(dtype)
                        : is_floating(dtype) || (takes_integers && is_integer(dtype));
  if (std::ssize(operands) != info_of(op).operand_count || !fits) fail("its inputs do not suit it.");
  for (Tensor& x : operands) x = x.to(dtype);
  return operands;
}

template <Op... Ops>
Operators primitives() {
  return {{name_of(Ops), +[](const Call& c) { return detail::apply(Ops, operands_for(c, Ops)); }}...};
}

template <Op Kind>
Tensor flat_at_zero(const Call& c) {
  return detail::apply(Kind, operands_for(c, Kind), FlatAtZero());
}

Tensor checked_value(const Call& c) {
  if (c[0].dtype() != DType::boolean || c[1].dtype() != DType::i64) fail("its inputs do not suit it.");
  return detail::required(c[0], c[1], Check{"onnx::Model: a check in the file has failed, on the value {0}."});
}

Tensor product_with_guard(const Call& c) {
  const Tensor plain =
      matmul(placeholder(c.ranked(0, 2, kMaxRank).spec()), placeholder(c.ranked(1, 2, kMaxRank).spec()));
  const std::string& name = c.node().op_type;
  return guarded_matmul(c[0].to(plain.dtype()), c[1].to(plain.dtype()),
                        guard_of(!name.ends_with("second"), !name.ends_with("first")));
}

/// One mode of a custom derivative: a local function from (the node's inputs, seeds) to derivatives that are `like`.
CustomRule::Direction direction(const Call& c, const char* attribute, const Leaves& seeds, const Leaves& like) {
  const Node caller{.op_type = c.text(attribute), .domain = kWeft};
  const Function* function = c.frame().run().functions->called_by(caller);
  // The last input is the length of the batch, which decides shapes. Under `vmap` it would have no value.
  const Tensor batch = c.known(c.values().size() - 1);
  return [function, batch, run = c.frame().run(), name = c.text("name"), seeds = specs_of(seeds),
          like = specs_of(like)](const Leaves& given, Leaves own_seeds, const Flags& /*wanted*/) {
    if (function == nullptr) fail("onnx::Model: the file does not hold this derivative of {}.", describe_name(name));
    for (std::size_t index = 0; index < seeds.size(); ++index) {
      if (!own_seeds[index].defined()) own_seeds[index] = zeros(seeds[index].shape, seeds[index].dtype);
    }
    const Leaves inputs = join(given, Leaves{batch}, own_seeds);
    const Values found = Frame(run, {}).call(*function, {}, {inputs.begin(), inputs.end()});
    Leaves derivatives;
    for (const Spec& spec : like) {
      const Tensor x = derivatives.size() < found.size() ? found[derivatives.size()].tensor : Tensor();
      if (!x.defined() || x.shape() != spec.shape)
        fail("onnx::Model: the derivative of {} is damaged.", describe_name(name));
      derivatives.push_back(is_inexact(spec.dtype) ? x.to(spec.dtype) : Tensor());
    }
    return derivatives;
  };
}

/// Its inputs are the operands of a `custom` op, and then the length of the batch.
Values with_custom_rule(const Call& c) {
  Leaves given = c.from(0);
  const std::int64_t count = std::ssize(c.node().outputs), arguments = c.integer("arguments"),
                     dependencies = c.integer("dependencies");
  if (arguments < 0 || dependencies < arguments || dependencies >= std::ssize(given) - count)
    fail("its inputs do not suit it.");
  given.pop_back();
  const Leaves results(given.end() - count, given.end()), variables(given.begin(), given.begin() + arguments);
  const auto rule = std::make_shared<CustomRule>();
  rule->name = "onnx::Model";
  rule->results = specs_of(results);
  rule->kind = CustomRule::Kind::both;
  rule->argument_count = arguments;
  rule->dependency_count = dependencies;
  rule->backward = direction(c, "backward", results, variables);
  rule->forward = direction(c, "forward", variables, results);
  const Leaves attached = apply_compound(Op::custom, rule, join(given, results));
  return {attached.begin(), attached.end()};
}

}  // namespace

Operators weft_operators() {
  using C = const Call&;
  return join(
      primitives<Op::asinh, Op::atan2, Op::confine, Op::copysign, Op::erfc, Op::expm1, Op::floor_divide, Op::hypot,
                 Op::lgamma, Op::log10, Op::log1p, Op::log2, Op::logaddexp, Op::mul_or_zero, Op::nextafter,
                 Op::polygamma, Op::refine, Op::remainder, Op::shift_left, Op::shift_right, Op::sigmoid_slope,
                 Op::softplus, Op::tanh_slope, Op::threefry, Op::times_slope, Op::trunc, Op::xlogy>(),
      Operators{
          {"custom", with_custom_rule, "arguments backward dependencies forward name"},
          {"flat_pow", flat_at_zero<Op::pow>},
          {"flat_sqrt", flat_at_zero<Op::sqrt>},
          {"guarded_matmul", product_with_guard},
          {"require", checked_value},
          {"silu", silu},
          {"stop_gradient", +[](C c) { return without_gradient(c[0]); }},
      });
}

}  // namespace weft::detail::onnx
