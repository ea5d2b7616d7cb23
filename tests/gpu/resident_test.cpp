// Loops of small steps, which run as one kernel.

#include "backend/gpu/segments.hpp"
#include "gpu/device.hpp"
#include "transform/trace.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

/// Compares a loss and its gradient with the CPU's.
void expect_gradient_matches(const ManyToOne& loss, In inputs, double tolerance = 1e-10) {
  const auto f = [&](In in) {
    auto [value, slopes] = value_and_grad(loss)(in);
    slopes.push_back(value);
    return slopes;
  };
  EXPECT_TRUE(jit_matches_cpu(f, inputs, tolerance));
}

Tensors samples(const std::vector<Shape>& shapes, DType dtype = DType::f64) {
  Tensors tensors;
  for (const Shape& shape : shapes) tensors.push_back(sample(shape, dtype, tensors.size()) * 0.3);
  return tensors;
}

void check_lstm(std::int64_t rows, std::int64_t hidden, DType dtype) {
  SCOPED_TRACE(testing::Message() << rows << " rows of " << hidden);
  const auto loss = [&](In in) {
    const auto step = [&](const std::pair<Tensor, Tensor>& carry, const Tensor& x) {
      const auto next = nn::lstm_cell(x, carry.first, carry.second, {in[0], in[1], in[2]});
      return std::pair{next, next.first};
    };
    return mean(square(scan(step, std::pair{in[3], zeros_like(in[3])}, in[4]).second));
  };
  const Tensors inputs =
      samples({{4 * hidden, 3}, {4 * hidden, hidden}, {4 * hidden}, {rows, hidden}, {5, rows, 3}}, dtype);
  expect_gradient_matches(loss, inputs, tolerance_of(dtype));
}

TEST(ResidentLoops, RunARecurrentCell) {
  check_lstm(6, 19, DType::f64);
  if (gpu().kind() != Device::Kind::cuda) return;
  for (const DType dtype : kFloatTypes) {
    for (const auto& [rows, hidden] : {std::pair{1, 8}, {32, 64}, {64, 64}, {1024, 16}, {269, 5}, {7, 100}, {4, 300}}) {
      check_lstm(rows, hidden, dtype);
    }
  }
}

TEST(ResidentLoops, TakeNoLaunchesPerStep) {
  const auto launches = [](std::int64_t steps, std::int64_t width) {
    const auto loss = [&](In in) {
      return sum(scan([&](const Tensor& y) { return std::pair{tanh(matmul(y, in[0])), y}; }, in[1], steps).second);
    };
    const std::array specs{Spec{{width, width}}, Spec{{16, width}}};
    const detail::Plan plan = detail::compile(detail::trace(grad(loss), specs).program, {},
                                              detail::backend_for(gpu()).target(detail::Effort::replayed));
    const auto segments =
        make_segments(plan, detail::Effort::replayed, detail::gpu::DeviceFacts{"", detail::gpu::kCuda, 8});
    return std::get<0>(segments.rest.at(0).work).size();
  };
  EXPECT_LT(launches(200, 32), 20);
  EXPECT_GT(launches(200, 2048), 400);
}

TEST(ResidentLoops, KeepATimeThatAllRowsShareAndNormaliseEachRow) {
  const auto loss = [](In in) {
    const auto step = [&](const std::pair<Tensor, Tensor>& carry) {
      const auto& [t, y] = carry;
      const Tensor next = y + softmax(matmul(concat({y, sin(t) * y}, 1), in[0]), 1) * t;
      return std::pair{std::pair{t + 0.1, next}, std::pair{t, next}};
    };
    const auto [last, path] = scan(step, std::pair{stop_gradient(in[1]), in[2]}, 4, {.reverse = true});
    return weighted_sum(path.first) + weighted_sum(path.second) + last.first;
  };
  expect_gradient_matches(loss, samples({{14, 7}, {}, {4, 7}}));
}

TEST(ResidentLoops, ReadARowsCarryInEveryLaneBeforeItIsReplaced) {
  const auto control_gain = [](In in) {
    const auto step = [&](const Tensor& level, const Tensor& x) {
      const Tensor power = mean(square(x), 1, {.keepdims = true});
      const Tensor next = level - 0.5 * power + matmul(tanh(matmul(power, in[0])), in[1]);
      return std::pair{next, x * next};
    };
    const auto [last, outputs] = scan(step, in[2], in[3]);
    return Tensors{last, outputs};
  };
  for (const std::int64_t rows : {1, 4})
    EXPECT_TRUE(jit_matches_cpu(control_gain, samples({{1, 8}, {8, 1}, {rows, 1}, {6, rows, 32}}), 1e-10));
}

TEST(ResidentLoops, RunRowsThatMixInOneBlock) {
  const auto loss = [](In in) {
    const auto step = [&](const Tensor& y, const Tensor& x) {
      return std::pair{tanh(matmul(in[0], y) - mean(y, 0) + transpose(x)), sum(y)};
    };
    const auto [last, sums] = scan(step, in[1], in[2]);
    return weighted_sum(last) + weighted_sum(sums);
  };
  expect_gradient_matches(loss, samples({{40, 40}, {40, 3}, {3, 3, 40}}));
}

TEST(ResidentLoops, KeepTemporariesThatAreTooLargeToShare) {
  const auto loss = [](In in) {
    const auto step = [&](const Tensor& y) { return std::pair{sin(y) * in[0], std::tuple<>()}; };
    return weighted_sum(scan(step, in[1], 3).first);
  };
  expect_gradient_matches(loss, samples({{2, 4000}, {2, 4000}}));
}

}  // namespace
}  // namespace weft::test
