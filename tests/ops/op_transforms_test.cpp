// Each row of the op table under forward mode, vmap and scan.

#include "support/checks.hpp"
#include "support/op_table.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

bool is_chosen(unsigned subset, std::size_t input) { return (subset >> input & 1U) != 0; }

/// The row as a function of a subset of its inputs. The others are fixed.
struct Partial {
  Partial(const OpCase& row, const Tensors& inputs, unsigned subset) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (is_chosen(subset, i)) point.push_back(inputs[i]);
    }
    function = [&row, inputs, subset](In chosen) {
      Tensors all = inputs;
      for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
        if (is_chosen(subset, i)) all[i] = chosen[next++];
      }
      return row.function(all);
    };
  }

  ManyToOne function;
  Tensors point;
};

Tensors directions_for(In point) {
  Tensors directions;
  for (const Tensor& x : point) directions.push_back(sample(x.shape(), x.dtype(), 50 + directions.size()));
  return directions;
}

Tensor inner_product(In a, In b) {
  Tensor total = scalar(0.0);
  for (std::size_t i = 0; i < a.size(); ++i) total += sum(a[i] * b[i]);
  return total;
}

class TransformedOp : public testing::TestWithParam<OpCase> {
 protected:
  /// Calls `check` for each subset of the inputs that are floating, if the result is.
  void for_each_floating_subset(const std::function<void(const Partial&)>& check) const {
    if (!is_floating(row_.function(inputs_).dtype())) return;
    for (unsigned subset = 1; subset < 1U << inputs_.size(); ++subset) {
      SCOPED_TRACE(testing::Message() << "input mask " << subset);
      const Partial partial(row_, inputs_, subset);
      if (std::ranges::all_of(partial.point, is_floating, &Tensor::dtype)) check(partial);
    }
  }

  /// Three examples of the inputs in `subset`.
  std::vector<Tensors> examples(unsigned subset) const {
    std::vector<Tensors> all;
    for (const std::uint64_t seed : {1, 2, 3}) {
      all.push_back(Partial(row_, row_.make_inputs(DType::f64, 3, seed), subset).point);
    }
    return all;
  }

  const OpCase& row_ = GetParam();
  Tensors inputs_ = row_.make_inputs(DType::f64);
};

/// On `axis`, or on the last one of a tensor that has too few.
Tensors stacked(const std::vector<Tensors>& examples, int axis = 0) {
  Tensors stacks;
  for (std::size_t i = 0; i < examples[0].size(); ++i) {
    Tensors parts;
    for (In example : examples) parts.push_back(example[i]);
    stacks.push_back(stack(parts, std::min(axis, parts[0].rank())));
  }
  return stacks;
}

Tensors looped(const ManyToMany& f, std::vector<Tensors> examples, int axis = 0) {
  for (Tensors& example : examples) example = f(example);
  return stacked(examples, axis);
}

ManyToMany with_gradients(const ManyToOne& f) {
  return [f](In in) {
    const Tensor value = f(in);
    Tensors results = is_floating(value.dtype()) ? grad([&](In x) { return weighted_sum(f(x)); })(in) : Tensors();
    results.push_back(value);
    return results;
  };
}

TEST_P(TransformedOp, AgreesInForwardAndReverseMode) {
  for_each_floating_subset([](const Partial& partial) {
    const Tensors directions = directions_for(partial.point);
    const auto [value, tangent] = jvp(partial.function, partial.point, directions);
    ASSERT_EQ(tangent.spec(), value.spec());
    const Tensor cotangent = sample(value.shape(), value.dtype(), 7);
    const Tensors back = vjp(partial.function, partial.point).second(cotangent);
    EXPECT_TRUE(is_close(inner_product({tangent}, {cotangent}), inner_product(back, directions), 1e-6));
  });
}

TEST_P(TransformedOp, HasOneSecondDerivativeInAllFourPairings) {
  for_each_floating_subset([](const Partial& partial) {
    const Tensors directions = directions_for(partial.point);
    const auto slope = [&](const ManyToOne& f, bool forward) -> ManyToOne {
      return [=](In x) { return forward ? jvp(f, x, directions).second : inner_product(grad(f)(x), directions); };
    };
    const ManyToOne loss = [&](In x) { return weighted_sum(sin(partial.function(x))).to(DType::f64); };
    const Tensor expected = slope(slope(loss, false), false)(partial.point);
    for (const auto& [outer, inner] : {std::pair{true, true}, {true, false}, {false, true}}) {
      EXPECT_TRUE(is_close(slope(slope(loss, inner), outer)(partial.point), expected, 1e-6));
    }
  });
}

TEST_P(TransformedOp, MapsLikeALoopOverEachSubsetOfItsInputs) {
  for (unsigned subset = 1; subset < 1U << inputs_.size(); ++subset) {
    SCOPED_TRACE(testing::Message() << "input mask " << subset);
    const ManyToMany f = with_gradients(Partial(row_, inputs_, subset).function);
    const Tensors expected = looped(f, examples(subset));
    EXPECT_TRUE(all_close(vmap(f)(stacked(examples(subset))), expected, 1e-6));
    EXPECT_TRUE(all_close(jit(vmap(f))(stacked(examples(subset))), expected, 1e-6));
  }
}

TEST_P(TransformedOp, MapsLikeALoopOnEveryAxis) {
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const ManyToOne f = Partial(row_, inputs_, 1U << input).function;
    const std::vector<Tensors> each = examples(1U << input);
    for (int axis = 1; axis <= inputs_[input].rank(); ++axis) {
      const int out = std::min(axis, row_.function(inputs_).rank());
      EXPECT_TRUE(is_close(vmap(f, {.in = {axis}, .out = out})(stacked(each, axis)),
                           looped([&](In in) { return Tensors{f(in)}; }, each, out)[0], 1e-6))
          << "input " << input << ", axis " << axis;
    }
  }
}

TEST_P(TransformedOp, IsDifferentiatedThroughVmapAndScanLikeALoop) {
  if (inputs_.empty()) return;
  // The first input varies by example, and the others are shared.
  Tensors arguments = inputs_;
  arguments[0] = stacked(examples(1))[0];
  const auto through = [&](const std::function<Tensor(const Function&, const Tensor&)>& map) {
    return with_gradients([&, map](In in) {
      const ManyToOne f = Partial(row_, in, 1).function;
      return map([&](const Tensor& x) { return f({x}); }, in[0]);
    });
  };
  const auto by_loop = [](const Function& f, const Tensor& x) { return stack({f(x[0]), f(x[1]), f(x[2])}); };
  const auto by_vmap = [](const Function& f, const Tensor& x) { return vmap(f)(x); };
  const auto by_scan = [](const Function& f, const Tensor& x) {
    return scan([&](const Tensor& carry, const Tensor& row) { return std::pair{carry, f(row)}; }, scalar(0), x).second;
  };
  const Tensors expected = through(by_loop)(arguments);
  EXPECT_TRUE(all_close(through(by_vmap)(arguments), expected, 1e-6));
  EXPECT_TRUE(all_close(through(by_scan)(arguments), expected, 1e-6));
  EXPECT_TRUE(all_close(jit(through(by_scan))(arguments), expected, 1e-6));
}

INSTANTIATE_TEST_SUITE_P(, TransformedOp, testing::ValuesIn(op_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
