// The operators that work along whole axes.

#include "onnx/operators/helpers.hpp"
#include "transform/control/loop.hpp"
#include "weft/linalg/factor.hpp"
#include "weft/ops/cumulative.hpp"
#include "weft/ops/norm.hpp"
#include "weft/select/top_k.hpp"

namespace weft::detail::onnx {

namespace {

using Reduction = Tensor (*)(const Tensor&, const Axes&, ReduceOptions);

Tensor reduced_by(const Call& c, Reduction reduce) {
  const Tensor x = c[0];
  const Integers axes = c.integers("axes", 1);
  const bool takes_all = axes.empty() && !c.flag("noop_with_empty_axes");
  return reduce(x, takes_all ? axes_between(0, x.rank()) : Axes(axes), {c.flag("keepdims", true)}).to(x.dtype());
}

/// As `max` or `min`, but an empty axis gives the identity.
template <Op Kind>
Tensor extreme_or_identity(const Tensor& x, const Axes& axes, ReduceOptions options) {
  if (x.dtype() == DType::boolean) return Kind == Op::max ? any(x, axes, options) : all(x, axes, options);
  if (x.size() == 0) return full(sum(x, axes, options).shape(), reduction_identity(Kind, x.dtype()), x.dtype());
  return Kind == Op::max ? max(x, axes, options) : min(x, axes, options);
}

/// Integers are reduced in float64, which holds more of them than the default dtype.
Tensor exact_floats(const Tensor& x) { return is_inexact(x.dtype()) ? x : x.to(DType::f64); }

Tensor position_of(const Call& c, Tensor (*find)(const Tensor&, std::int64_t, ReduceOptions)) {
  const int axis = c.axis(0, c[0].rank());
  const ReduceOptions options{c.flag("keepdims", true)};
  if (!c.flag("select_last_index")) return find(c[0], axis, options);
  return c[0].size(axis) - 1 - find(flip(c[0], axis), axis, options);
}

Tensor running(const Call& c, Tensor (*accumulate)(const Tensor&, std::int64_t, CumulativeOptions)) {
  const int axis = checked_axis(c.known_integer(1), c[0].rank());
  const auto turned = [&](const Tensor& x) { return c.flag("reverse") ? flip(x, axis) : x; };
  const Tensor totals = accumulate(turned(c[0]), axis, {c.flag("exclusive")});
  return turned(slice(totals, axis, 0, c[0].size(axis))).to(c[0].dtype());
}

Tensor running_logsumexp(const Call& c) {
  const int axis = c.axis(0, c[0].rank());
  const Tensor x = moveaxis(widened(c[0]), axis, 0);
  const Leaves results =
      run_loop(loop_kind("LogCumSumExp", x.size(0)), {{full(sizes_of(x, 1), -kInfinity, x.dtype())}, {x}},
               [](const LoopLeaves& in) { return Leaves(2, logaddexp(in.carries[0], in.scanned[0])); });
  return moveaxis(results[1], 0, axis).to(c[0].dtype());
}

/// Before opset 13, these work on all the axes from `axis` on.
Tensor over_classes(const Call& c, Tensor (*function)(const Tensor&, std::int64_t)) {
  const Tensor x = c[0];
  const int axis = c.axis(c.opset() < 13 ? 1 : -1, x.rank());
  if (c.opset() >= 13) return function(x, axis);
  return reshape(function(reshape(x, followed_by(sizes_of(x, 0, axis), {sizes_of(x, axis).elements()})), axis),
                 x.shape());
}

Tensor hard_maximum(const Tensor& x, std::int64_t axis) {
  return (positions_on(x, static_cast<int>(axis)) == argmax(x, axis, kKeepAxes)).to(x.dtype());
}

Values largest(const Call& c) {
  const TopK found =
      top_k(c[0], c.has(1) ? c.known_integer(1) : c.integer("k"), c.axis(-1, c[0].rank()), {c.flag("largest", true)});
  return {found.values, found.indices};
}

}  // namespace

Operators reduction_operators() {
  using C = const Call&;
  using X = const Tensor&;
  using A = const Axes&;
  using O = ReduceOptions;
  constexpr std::string_view kAxes = "axes keepdims noop_with_empty_axes";
  return {
      {"ArgMax", +[](C c) { return position_of(c, argmax); }, "axis keepdims select_last_index"},
      {"ArgMin", +[](C c) { return position_of(c, argmin); }, "axis keepdims select_last_index"},
      {"CumProd", +[](C c) { return running(c, cumulative_prod); }, "exclusive reverse"},
      {"CumSum", +[](C c) { return running(c, cumulative_sum); }, "exclusive reverse"},
      {"Det", +[](C c) { return linalg::det(c[0]); }},
      {"Hardmax", +[](C c) { return over_classes(c, hard_maximum); }, "axis"},
      {"LogCumSumExp", running_logsumexp, "axis"},
      {"LogSoftmax", +[](C c) { return over_classes(c, log_softmax); }, "axis"},
      {"ReduceL1", +[](C c) { return reduced_by(c, [](X x, A a, O o) { return sum(abs(x), a, o); }); }, kAxes},
      {"ReduceL2",
       +[](C c) {
         return reduced_by(c, [](X x, A a, O o) { return linalg::norm(exact_floats(x), a, {.keepdims = o.keepdims}); });
       },
       kAxes},
      {"ReduceLogSum",
       +[](C c) { return reduced_by(c, [](X x, A a, O o) { return log(sum(exact_floats(x), a, o)); }); }, kAxes},
      {"ReduceLogSumExp",
       +[](C c) { return reduced_by(c, [](X x, A a, O o) { return logsumexp(exact_floats(x), a, o); }); }, kAxes},
      {"ReduceMax", +[](C c) { return reduced_by(c, extreme_or_identity<Op::max>); }, kAxes},
      {"ReduceMean", +[](C c) { return reduced_by(c, [](X x, A a, O o) { return mean(exact_floats(x), a, o); }); },
       kAxes},
      {"ReduceMin", +[](C c) { return reduced_by(c, extreme_or_identity<Op::min>); }, kAxes},
      {"ReduceProd", +[](C c) { return reduced_by(c, prod); }, kAxes},
      {"ReduceSum", +[](C c) { return reduced_by(c, sum); }, kAxes},
      {"ReduceSumSquare", +[](C c) { return reduced_by(c, [](X x, A a, O o) { return sum(square(x), a, o); }); },
       kAxes},
      {"Softmax", +[](C c) { return over_classes(c, softmax); }, "axis"},
      {"TopK", largest, "axis k largest sorted"},
  };
}

}  // namespace weft::detail::onnx
