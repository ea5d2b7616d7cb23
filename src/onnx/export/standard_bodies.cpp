// The bodies of Weft's local functions, in standard operators, for other runtimes to run.
//
// A formula calls ONNX's operators on its inputs a and b, and on numbers, which get the function's dtype. "x = ...;"
// names a value.

#include "onnx/export/standard_bodies.hpp"

#include <charconv>

#include "core/fail.hpp"

namespace weft::detail::onnx {

namespace {

/// Threefry-2x32 with 20 rounds. Each half is kept in the low bits of a uint64.
std::string threefry_formula() {
  std::string text =
      "m = 4294967295; k0 = ShiftRight(a, 32); k1 = BitwiseAnd(a, m); k2 = BitwiseXor(BitwiseXor(k0, k1), 466688986);"
      "x = BitwiseAnd(Add(ShiftRight(b, 32), k0), m); y = BitwiseAnd(Add(BitwiseAnd(b, m), k1), m);";
  for (int group = 1; group <= 5; ++group) {
    for (const int turn : group % 2 == 1 ? std::array{13, 15, 26, 6} : std::array{17, 29, 16, 24}) {
      text += fmt::format(
          "x = BitwiseAnd(Add(x, y), m); y = BitwiseXor(BitwiseAnd(BitwiseOr(ShiftLeft(y, {}), ShiftRight(y, {})), m), "
          "x);",
          turn, 32 - turn);
    }
    text += fmt::format("x = BitwiseAnd(Add(x, k{}), m); y = BitwiseAnd(Add(Add(y, k{}), {}), m);", group % 3,
                        (group + 1) % 3, group);
  }
  return text + "BitwiseOr(ShiftLeft(x, 32), y)";
}

/// It names lgamma(a) g. That is Stirling's series at z + 8, where z is x, or 1 - x in the reflection formula.
constexpr std::string_view kLogGamma =
    "low = Less(a, 0.5); z = Where(low, Sub(1, a), a); w = Add(z, 8); r = Reciprocal(w); s = Mul(r, r);"
    "series = Mul(r, Add(0.08333333333333333, Mul(s, Add(-0.002777777777777778, Mul(s, Add(0.0007936507936507937,"
    "  Mul(s, Add(-0.0005952380952380953, Mul(s, 0.0008417508417508417)))))))));"
    "p = Mul(Mul(Mul(Mul(z, r), Mul(Add(z, 1), r)), Mul(Mul(Add(z, 2), r), Mul(Add(z, 3), r))),"
    "  Mul(Mul(Mul(Add(z, 4), r), Mul(Add(z, 5), r)), Mul(Mul(Add(z, 6), r), Mul(Add(z, 7), r))));"
    "g = Sub(Add(Sub(Mul(Sub(z, 0.5), Log(w)), w), Add(series, 0.9189385332046727)), Log(p));"
    "g = Where(low, Sub(Sub(1.1447298858494002, Log(Abs(Sin(Mul(Sub(a, Round(a)), 3.141592653589793))))), g), g);";

/// From Hurwitz's zeta function, as in codegen/maths/scalar_floats-inl.hpp, but with a fixed number of terms.
std::string polygamma_formula() {
  std::string text = "s = Add(b, 1); first = Equal(s, 1); sign = Neg(Pow(-1, b)); low = Less(a, 0);";
  for (const auto& [name, x] :
       {std::pair{"p", "Where(low, Sub(a, Floor(a)), a)"}, {"q", "Sub(Ceil(a), a)"}, {"r", "Sub(1, a)"}}) {
    text += fmt::format("x = {}; e = Add(x, 16); t = 0;", x);
    for (int k = 4; const double weight : {-1.0 / 1209600, 1.0 / 30240, -1.0 / 720, 1.0 / 12}) {
      text +=
          fmt::format("t = Add({}, Div(Mul(t, Mul(Add(s, {}), Add(s, {}))), Mul(e, e)));", weight, 2 * k - 1, 2 * k);
      --k;
    }
    text += "t = Mul(Add(0.5, Div(Mul(t, s), e)), Pow(e, Neg(s)));";
    for (int k = 15; k >= 0; --k) text += fmt::format("t = Add(t, Pow(Add(x, {}), Neg(s)));", k);
    text += fmt::format("{} = Add(t, Where(first, Neg(Log(e)), Div(Pow(e, Neg(b)), b)));", name);
  }
  text += "total = Mul(sign, Where(low, Add(p, Mul(sign, Sub(q, r))), p)); a = s;";
  return fmt::format("{} {} Mul(total, Round(Exp(g)))", text, kLogGamma);
}

/// Empty if there is none.
std::string formula_for(std::string_view name, DType dtype) {
  static const std::map<std::string_view, std::string_view> kFormulas{
      {"asinh", "Asinh(a)"},
      {"atan2",
       "t = Atan(Div(a, b)); pi = Where(Less(Add(a, Reciprocal(a)), 0), -3.141592653589793, 3.141592653589793);"
       "back = Less(Add(b, Reciprocal(b)), 0); Add(Where(Equal(a, 0), a, t), Where(back, pi, 0))"},
      {"confine", "Min(Max(a, Neg(b)), b)"},
      {"copysign", "Where(Less(Add(b, Reciprocal(b)), 0), Neg(Abs(a)), Abs(a))"},
      {"erfc", "Sub(1, Erf(a))"},
      {"expm1", "Mul(Tanh(Mul(a, 0.5)), Add(Exp(a), 1))"},
      {"flat_pow", "Pow(a, b)"},
      {"flat_sqrt", "Sqrt(a)"},
      {"guarded_matmul", "MatMul(a, b)"},
      {"hypot",
       "m = Max(Abs(a), Abs(b)); r = Div(Min(Abs(a), Abs(b)), m); Mul(m, Sqrt(Add(1, Where(IsNaN(r), 1, Mul(r, r)))))"},
      {"log10", "Mul(Log(a), 0.4342944819032518)"},
      {"log1p", "u = Add(1, a); Where(Equal(u, 1), a, Where(Greater(a, 1), Log(u), Mul(Log(u), Div(a, Sub(u, 1)))))"},
      {"log2", "Mul(Log(a), 1.4426950408889634)"},
      {"logaddexp", "Add(Max(a, b), Log(Add(1, Exp(Neg(Abs(Where(Equal(a, b), 0, Sub(a, b))))))))"},
      {"mul_or_zero", "Where(Or(Equal(a, 0), Equal(b, 0)), 0, Mul(a, b))"},
      {"refine", "Identity(b)"},
      // A bad index is the one error that every runtime reports.
      {"require", "Add(b, Gather(Unsqueeze(0, Axes(0)), Int64(Not(a))))"},
      {"sigmoid_slope", "Mul(a, Sigmoid(Neg(b)))"},
      {"silu", "Mul(a, Sigmoid(a))"},
      {"softplus",
       "e = Exp(Neg(Abs(a))); u = Add(1, e); Add(Relu(a), Where(Equal(u, 1), e, Mul(Log(u), Div(e, Sub(u, 1)))))"},
      {"stop_gradient", "Identity(a)"},
      {"tanh_slope", "s = Sigmoid(Mul(Abs(b), -2)); Mul(Mul(s, Sub(1, s)), 4)"},
      {"times_slope", "Where(Or(Equal(a, 0), And(Equal(b, 0), Not(IsNaN(a)))), 0, Mul(a, b))"},
      {"trunc", "Mul(Floor(Abs(a)), Sign(a))"},
      {"xlogy", "Where(And(Equal(a, 0), Not(IsNaN(b))), 0, Mul(a, Log(b)))"},
  };
  constexpr std::string_view kRemainder =
      "f = Fmod(a, b); r = Where(And(Not(Equal(f, 0)), Xor(Less(f, 0), Less(b, 0))), Add(f, b), f);";
  if (name == "remainder")
    return is_integer(dtype) ? "Mod(a, Add(b, Own(Equal(b, 0))))" : fmt::format("{} Identity(r)", kRemainder);
  if (name == "floor_divide") {
    return is_integer(dtype) ? "z = Own(Equal(b, 0)); d = Add(b, z); Mul(Div(Sub(a, Mod(a, d)), d), Sub(1, z))"
                             : fmt::format("{} Where(IsNaN(r), Div(a, b), Round(Div(Sub(a, r), b)))", kRemainder);
  }
  if (name == "shift_left" || name == "shift_right") {
    // Only unsigned integers can be shifted, so a negative one is inverted before it goes right, and after.
    return fmt::format(
        "fits = Own(Less(Unsigned(b), Unsigned({}))); sign = {};"
        "BitwiseXor(Mul(Own({}(Unsigned(BitwiseXor(a, sign)), Unsigned(Mul(b, fits)))), fits), sign)",
        8 * size_of(dtype), name == "shift_right" && is_signed_integer(dtype) ? "Sub(0, Own(Less(a, 0)))" : "0",
        name == "shift_left" ? "ShiftLeft" : "ShiftRight");
  }
  if (name == "nextafter") {
    // A little more than half of the spacing rounds to a whole one.
    const FloatInfo limits = finfo(dtype);
    return fmt::format("Add(a, Mul(Sign(Sub(b, a)), Max(Mul(Abs(a), {}), {})))", limits.eps / 2 * (1 + limits.eps),
                       limits.smallest_normal * limits.eps);
  }
  if (name == "lgamma") return fmt::format("{} Identity(g)", kLogGamma);
  if (name == "polygamma") return polygamma_formula();
  if (name == "threefry") return threefry_formula();
  return std::string(kFormulas.contains(name) ? kFormulas.at(name) : "");
}

class FormulaWriter {
 public:
  FormulaWriter(Builder& builder, DType dtype, std::string_view text) : builder_(builder), dtype_(dtype), rest_(text) {}

  std::string run() {
    while (rest_.find('=') != std::string_view::npos) {
      const std::string name = word();
      const std::string value = expression();
      named_[name] = value;
    }
    return expression();
  }

 private:
  /// Also takes the sign that follows the word.
  std::string word() {
    rest_.remove_prefix(rest_.find_first_not_of(" ,;="));
    std::string text(rest_.substr(0, rest_.find_first_of(" ,;()")));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string expression() {
    const std::string name = word();
    if (!rest_.starts_with('(')) return named_.contains(name) ? named_.at(name) : number(name);
    rest_.remove_prefix(1);
    Names inputs;
    while (!rest_.starts_with(')')) inputs.push_back(expression());
    rest_.remove_prefix(1);
    if (name == "Own" || name == "Int64" || name == "Unsigned")
      return builder_.cast(inputs[0], name == "Own" ? dtype_ : name == "Int64" ? DType::i64 : DType::u64);
    if (name == "Axes") return builder_.integer(0);
    if (name == "Fmod") return builder_.add("Mod", inputs, {attribute("fmod", 1)});
    if (name.starts_with("Shift"))
      return builder_.add("BitShift", inputs, {attribute("direction", name == "ShiftLeft" ? "LEFT" : "RIGHT")});
    return builder_.add(name, inputs);
  }

  std::string number(const std::string& text) {
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return builder_.number(value, dtype_);
  }

  Builder& builder_;
  DType dtype_;
  std::string_view rest_;
  std::map<std::string, std::string> named_{{"a", "a"}, {"b", "b"}};
};

}  // namespace

bool has_standard_body(std::string_view name) { return !formula_for(name, DType::f32).empty(); }

std::string call_own(Builder& builder, std::string_view name, DType dtype, Names inputs, std::string version) {
  const std::string op_type = fmt::format("{}_{}", name, version.empty() ? to_string(dtype) : std::move(version));
  if (!builder.shared().functions.contains(op_type)) {
    Builder body(builder.shared());
    for (std::size_t index = 0; index < inputs.size(); ++index) body.add_input(index == 0 ? "a" : "b", {});
    body.graph().outputs.push_back({{FormulaWriter(body, dtype, formula_for(name, dtype)).run()}});
    finish(body.graph());
    builder.shared().functions[op_type] = {.name = op_type, .domain = kWeft, .body = std::move(body.graph())};
  }
  return builder.add({.op_type = op_type, .inputs = std::move(inputs), .domain = kWeft}, 1)[0];
}

}  // namespace weft::detail::onnx
