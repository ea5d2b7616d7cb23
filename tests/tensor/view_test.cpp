#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <numeric>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "support/layer_table.hpp"
#include "support/op_table.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// The same values in read-only memory, right beside a page that cannot be touched at all.
Tensor fenced(const Tensor& x, bool at_end) {
  if (x.size() == 0) return x;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t bytes = x.size() * size_of(x.dtype());
  const std::int64_t inner = (bytes + page - 1) / page * page;
  const std::int64_t whole = inner + 2 * page;
  const std::shared_ptr<void> mapping(mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                                      [whole](void* start) { munmap(start, whole); });
  std::byte* open = static_cast<std::byte*>(mapping.get()) + page;
  std::byte* first = at_end ? open + inner - bytes : open;
  mprotect(open, inner, PROT_READ | PROT_WRITE);
  std::memcpy(first, detail::lend("fenced", dense_copy(x)).first, bytes);
  mprotect(open, inner, PROT_READ);
  return detail::borrow("fenced",
                        {first, x.dtype(), x.shape(), detail::row_major_strides("fenced", x.shape()), mapping});
}

template <class T>
T fenced_tree(const T& tree, bool at_end = true) {
  return tree_map([&](const Tensor& x) { return fenced(x, at_end); }, tree);
}

/// A rule that keeps what it is given, as it is.
struct Hoarder {
  optim::Number lr = 0.5;
  WEFT_FIELDS(lr)

  static Tree init(const Tensor& parameter) { return {{"last", parameter}}; }
  optim::Update apply(const optim::Input& in) const { return {lr * in.gradient, {{"last", in.gradient}}}; }
};

struct View : testing::Test {
  std::vector<double> host{0, 1, 2, 3, 4, 5};
  Tensor matrix = view(host.data(), {2, 3});

  void scribble() { std::ranges::fill(host, -1); }
};

TEST_F(View, ReadsThroughAnyStrides) {
  const double* data = host.data();
  EXPECT_TRUE(is_equal(matrix, tensor(host, {2, 3})));
  EXPECT_TRUE(holds(view(data, {2, 3}, {1, 2}) + 1, {1, 3, 5, 2, 4, 6}));
  EXPECT_TRUE(holds(view(data + 5, {2, 2}, {-3, -2}) + 1, {6, 4, 3, 1}));
  EXPECT_TRUE(holds(view(data + 3, {2, 2}, {-3, 1}), {3, 4, 0, 1}));
  EXPECT_TRUE(holds(view(data, {2, 2}, {0, 1}), {0, 1, 0, 1}));
  EXPECT_TRUE(holds(view(data + 4, {3}, {0}) * 2, {8, 8, 8}));
  EXPECT_TRUE(holds(sum(view(data, {4, 3}, {1, 1}), 1), {3, 6, 9, 12}));
  EXPECT_TRUE(holds(view(data, {1, 2}, {std::numeric_limits<std::int64_t>::min(), 1}), {0, 1}));
  EXPECT_EQ(view(data + 2, {}).item<double>(), 2);
  EXPECT_EQ(view<float>(nullptr, {0, 3}).shape(), (Shape{0, 3}));
}

TEST_F(View, RefusesWhatCannotBeRead) {
  EXPECT_ERROR(view<float>(nullptr, {2}), "view", "null");
  EXPECT_ERROR(view(host.data(), {-2}), "view", "negative");
  EXPECT_ERROR(view(host.data(), {2, 3}, {1}), "[2, 3]", "[1]");
  EXPECT_ERROR(view(host.data(), {3}, {std::int64_t{1} << 62}), "spans");
  const void* odd = reinterpret_cast<const char*>(host.data()) + 4;
  EXPECT_ERROR(view(static_cast<const double*>(odd), {2}), "multiple of 8");
}

TEST_F(View, ShowsTheHostsChangesButResultsDoNot) {
  const auto twice = jit([](const Tensor& x) { return x * 2; });
  const Tensor one = view(&host[5], {});
  const Tensors live{transpose(matrix)[1], one, broadcast_to(one, {2})};
  const Tensors results{matrix[1] + 0, twice(matrix[1]), twice(one), owned(matrix[1]), owned(live[2])};
  scribble();
  for (const Tensor& x : live) EXPECT_TRUE(is_equal(x, full_like(x, -1)));
  EXPECT_TRUE(holds(concat({results[0], results[1], reshape(results[2], {1}), results[3], results[4]}),
                    {3, 4, 5, 6, 8, 10, 10, 3, 4, 5, 5, 5}));
  EXPECT_TRUE(holds(twice(matrix[1]), {-2, -2, -2}));
  EXPECT_TRUE(holds(twice(one), {-2}));
}

TEST_F(View, IsCopiedWhenJitReturnsIt) {
  const Tensor captured = jit([&](const Tensor&) { return matrix[1]; })(ones({}));
  const Tensor returned = jit([](const Tensor& y) { return y; })(matrix);
  scribble();
  EXPECT_TRUE(holds(captured, {3, 4, 5}));
  EXPECT_TRUE(holds(returned, {0, 1, 2, 3, 4, 5}));
}

TEST_F(View, OwnedKeepsDerivativesAndTies) {
  EXPECT_TRUE(holds(grad([](const Tensor& x) { return sum(square(owned(x))); })(matrix), {0, 2, 4, 6, 8, 10}));
  const Tensor shared = tied(matrix);
  EXPECT_TRUE(are_tied(owned(shared), shared));
}

TEST_F(View, KeepsItsOwnerForAsLongAsAnythingReadsIt) {
  auto owner = std::make_shared<std::vector<float>>(6, 2.0F);
  const std::weak_ptr watch = owner;
  Tensor row = view(owner->data(), {2, 3}, owner)[1];
  owner.reset();
  const Tensor total = sum(row);
  EXPECT_FALSE(watch.expired());
  row = total;
  EXPECT_TRUE(watch.expired());
  EXPECT_TRUE(holds(total, {6}));
}

TEST_F(View, IsNeitherWrittenNorKeptByATrainer) {
  const nn::Dense model(3, 2, {.bias = false});
  const Tensor x = sample({5, 3}, DType::f64);
  const Tensor y = sample({5, 2}, DType::f64);
  Trainer expected(model, {{"weight", tensor(host, {2, 3})}}, {}, optim::Adam{}, nn::mse);
  Trainer trainer(model, {{"weight", view(host.data(), {2, 3})}}, {}, optim::Adam{}, nn::mse);
  expected.step(x, y);
  trainer.step(fenced(x, true), fenced(y, true));
  EXPECT_EQ(host, (std::vector<double>{0, 1, 2, 3, 4, 5}));

  expected.params().at("weight").copy_to(std::span(host));
  trainer.set_params({{"weight", view(host.data(), {2, 3})}});
  trainer.set_optimiser_state(fenced_tree(trainer.optimiser_state()));
  scribble();
  EXPECT_TRUE(is_equal(trainer.step(x, y), expected.step(x, y)));
  EXPECT_TRUE(trees_close(trainer.params(), expected.params(), 0));
}

TEST_F(View, IsNotKeptInAnOptimisersState) {
  const optim::State first = optim::setup(Hoarder{}, matrix);
  const auto states = std::tuple{first, optim::update(first, matrix, matrix)};
  const auto copies = tree_map(dense_copy, states);
  scribble();
  EXPECT_TRUE(all_close(detail::flatten(states), detail::flatten(copies), 0));
}

TEST_F(View, NoOpWritesItOrReadsPastIt) {
  for (const OpCase& row : op_table()) {
    SCOPED_TRACE(row.name);
    const Tensors inputs = row.make_inputs(DType::f32, 19);
    const Tensor expected = row.function(inputs);
    for (const bool at_end : {false, true}) EXPECT_TRUE(is_equal(row.function(fenced_tree(inputs, at_end)), expected));
    EXPECT_TRUE(is_close(jit(row.function)(fenced_tree(inputs)), expected));
  }
}

TEST_F(View, NoLayerWritesItOrReadsPastIt) {
  for (const LayerCase& row : layer_table()) {
    SCOPED_TRACE(row.name);
    const LayerPoint point = row.point(DType::f32);
    const Tree state = row.state(DType::f32);
    EXPECT_TRUE(is_equal(row.loss(fenced_tree(point), fenced_tree(state)), row.loss(point, state)));
  }
}

TEST_F(View, NoProductReadsPastIt) {
  for_each_instruction_set([] {
    for (const auto [m, k, n] : {std::array{1, 37, 5}, {7, 3, 1}, {5, 19, 3}, {13, 21, 35}, {70, 67, 131}}) {
      const Tensor a = sample({m, k});
      const Tensor b = sample({k, n});
      const auto both_orders = [](const Tensor& x) {
        return Tensors{fenced(x, true), transpose(fenced(transpose(x), true))};
      };
      for (const Tensor& left : both_orders(a)) {
        for (const Tensor& right : both_orders(b)) EXPECT_TRUE(is_close(matmul(left, right), matmul(a, b), 1e-4));
      }
    }
  });
}

TEST_F(View, CanBeCopiedOverItself) {
  transpose(matrix).copy_to(std::span(host));
  EXPECT_EQ(host, (std::vector<double>{0, 3, 1, 4, 2, 5}));
  view(host.data(), {5}).copy_to(std::span(host).subspan(1));
  EXPECT_EQ(host, (std::vector<double>{0, 0, 3, 1, 4, 2}));

  std::vector<int> many(5000);
  std::iota(many.begin(), many.end(), 0);
  view(&many.back(), {5000}, {-1}).copy_to(std::span(many));
  EXPECT_TRUE(is_equal(tensor(many), flip(arange(5000, DType::i32))));
}

TEST(CopyTo, ConvertsAndGathersWithoutATemporary) {
  const Tensor x = transpose(sample({300, 200}));
  const Tensor expected = x.to(DType::f64);
  std::vector<double> doubles(x.size());
  std::vector<float> floats(x.size());
  x.copy_to(std::span(doubles));  // makes the workspace
  const std::int64_t before = memory_stats().allocations;
  x.copy_to(std::span(doubles));
  x.copy_to(std::span(floats));
  EXPECT_EQ(memory_stats().allocations, before);
  EXPECT_TRUE(is_equal(view(doubles.data(), x.shape()), expected));
  EXPECT_TRUE(is_equal(view(floats.data(), x.shape()), x));
}

}  // namespace
}  // namespace weft::test
