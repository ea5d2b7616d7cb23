#include "weft/typed/layers.hpp"

#include "support/checks.hpp"
#include "weft/ops/random.hpp"
#include "weft/transform/grad.hpp"
#include "weft/typed/reduction.hpp"

namespace weft::test {
namespace {

using typed::Constant;
using typed::dynamic;
using typed::Variable;
using typed::Window;

static_assert(!std::invocable<typed::Conv2d<3, 4, 5>, Constant<1, 2, 9, 9>>, "the channels differ");
static_assert(!std::invocable<typed::Conv2d<3, 4, 5>, Constant<1, 3, 9, 4>>, "the window does not fit");
static_assert(!std::invocable<typed::Conv1d<3, 4, 5>, Constant<1, 3, 9, 9>>, "there is an axis too many");
static_assert(!typed::Poolable<Constant<1, 3, 1, 9>, 2>);

TEST(TypedLayers, WorkOutTheirSizesAndAgreeWithThoseOnTensors) {
  const typed::Conv2d<3, 4, Window{3, 2, 1}> conv(random::key(0));
  const Constant<dynamic, 3, 9, 12> x(sample({2, 3, 9, 12}));
  const Variable<dynamic, 4, 5, 6> features = conv(x);
  const Variable<dynamic, 24> flat = flatten(typed::max_pool<2>(features));
  const Variable<dynamic, 4, 3, 4> means = typed::mean_pool<Window{3, 1}>(features);

  const auto plain = [&](const Tensor& weight) {
    return nn::conv(x.tensor(), weight, conv.bias.tensor(), {.stride = 2, .padding = 1});
  };
  const auto total = [&](const Tensor& weight) { return sum(nn::max_pool(plain(weight), 2)); };
  EXPECT_TRUE(is_close(flat.backward()[conv].weight.tensor(), grad(total)(conv.weight.tensor())));
  EXPECT_TRUE(is_close(means.tensor(), nn::mean_pool(plain(conv.weight.tensor()), 3, {.stride = 1})));

  const Constant<dynamic, 4, 5, 6> dropped = dropout(random::key(1), conv.freeze()(x), 0.5);
  EXPECT_TRUE(is_close(dropped.tensor(), nn::dropout(random::key(1), features.tensor(), 0.5)));
}

}  // namespace
}  // namespace weft::test
