#pragma once

// Element-wise arithmetic that adds instructions to a Program, so that a pass can state its formulas as formulas.

#include <optional>

#include "ir/program.hpp"

namespace weft::detail::formula {

/// A value of a Program, or a number, which takes the dtype of the value beside it.
class Term {
 public:
  Term(Program& program, ValueId id) : program_(&program), id_(id) {}
  Term(double number) : number_(number) {}

  ValueId id() const { return id_; }
  DType dtype() const { return (*program_)[id_].spec.dtype; }

  /// The result has the operands' dtype, unless `result` is given. The operands broadcast, and one is not a number.
  static Term apply(Op op, std::initializer_list<Term> operands, std::optional<DType> result = {});

 private:
  Program* program_ = nullptr;
  ValueId id_ = -1;
  double number_ = 0;
};

inline Term operator-(Term x) { return Term::apply(Op::negative, {x}); }
inline Term operator+(Term a, Term b) { return Term::apply(Op::add, {a, b}); }
inline Term operator-(Term a, Term b) { return Term::apply(Op::subtract, {a, b}); }
inline Term operator*(Term a, Term b) { return Term::apply(Op::multiply, {a, b}); }
inline Term operator/(Term a, Term b) { return Term::apply(Op::divide, {a, b}); }
inline Term operator==(Term a, Term b) { return Term::apply(Op::equal, {a, b}, DType::boolean); }
inline Term operator<(Term a, Term b) { return Term::apply(Op::less, {a, b}, DType::boolean); }
inline Term operator>(Term a, Term b) { return b < a; }
inline Term operator&&(Term a, Term b) { return Term::apply(Op::logical_and, {a, b}); }
inline Term operator||(Term a, Term b) { return Term::apply(Op::logical_or, {a, b}); }
inline Term operator!(Term x) { return Term::apply(Op::logical_not, {x}); }

inline Term cast(Term x, DType dtype) { return x.dtype() == dtype ? x : Term::apply(Op::cast, {x}, dtype); }
inline Term where(Term condition, Term a, Term b) { return Term::apply(Op::where, {condition, a, b}); }
inline Term abs(Term x) { return Term::apply(Op::abs, {x}); }
inline Term sqrt(Term x) { return Term::apply(Op::sqrt, {x}); }
inline Term exp(Term x) { return Term::apply(Op::exp, {x}); }
inline Term expm1(Term x) { return Term::apply(Op::expm1, {x}); }
inline Term log(Term x) { return Term::apply(Op::log, {x}); }
inline Term log1p(Term x) { return Term::apply(Op::log1p, {x}); }
inline Term sin(Term x) { return Term::apply(Op::sin, {x}); }
inline Term cos(Term x) { return Term::apply(Op::cos, {x}); }
inline Term sinh(Term x) { return Term::apply(Op::sinh, {x}); }
inline Term cosh(Term x) { return Term::apply(Op::cosh, {x}); }
inline Term asinh(Term x) { return Term::apply(Op::asinh, {x}); }
inline Term hypot(Term a, Term b) { return Term::apply(Op::hypot, {a, b}); }
inline Term atan2(Term y, Term x) { return Term::apply(Op::atan2, {y, x}); }
inline Term maximum(Term a, Term b) { return Term::apply(Op::maximum, {a, b}); }
inline Term minimum(Term a, Term b) { return Term::apply(Op::minimum, {a, b}); }
inline Term mul_or_zero(Term a, Term b) { return Term::apply(Op::mul_or_zero, {a, b}); }
inline Term copysign(Term magnitude, Term sign) { return Term::apply(Op::copysign, {magnitude, sign}); }

}  // namespace weft::detail::formula
