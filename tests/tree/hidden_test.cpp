#include <deque>
#include <forward_list>
#include <list>
#include <queue>
#include <unordered_map>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Unmarked {
  int size;
  Tensor weight;
};

struct OneField {
  Tensor a;
  WEFT_FIELDS(a)
};

struct Extended : OneField {
  Tensor b;
};

template <class T>
struct Forgets {
  Tensor a;
  T b;
  WEFT_FIELDS(a)
};

template <class T>
struct Lists {
  Tensor a;
  T b;
  WEFT_FIELDS(a, b)
};

struct HalfVisited {
  Tensor a, b;
};

struct Opaque;

struct Chained {
  const Chained* next;
  double value;
};

struct AnyModule {
  virtual ~AnyModule() = default;
};
struct Sizes {
  int count = 1;
  WEFT_FIELDS(count)
};
template <class T>
struct WithShared {
  Tensor x = ones({});
  std::shared_ptr<T> other = std::make_shared<T>();
  WEFT_FIELDS(x, other)
};

TEST(SharedPointers, AreRefusedOnlyIfTheyMayLeadToATensor) {
  EXPECT_ERROR(trainables(WithShared<AnyModule>()), "virtual functions");
  EXPECT_EQ(trainables(WithShared<const Sizes>()).size(), 1);
}

}  // namespace
}  // namespace weft::test

template <>
struct weft::Fields<weft::test::HalfVisited> {
  static void visit(auto& half, auto& field) { field("a", half.a); }
};

namespace weft::test {
namespace {

template <class T>
void expect_gradient_reaches(const Lists<T>& model, const auto& b_of, const std::string& path) {
  SCOPED_TRACE(path);
  const auto loss = [&](const Lists<T>& m) { return sum(m.a * b_of(m.b)); };
  EXPECT_TRUE(holds(b_of(grad(loss)(model).b), {2}));
  EXPECT_TRUE(holds(jit(grad(loss))(model).a, {5}));
  EXPECT_TRUE(holds(to_tree(model).at(path), {5}));
}

TEST(Containers, OfTheStandardLibraryAreTrees) {
  const Tensor a = tensor({2.F});
  const Tensor b = tensor({5.F});
  const auto first = [](const auto& sequence) { return *std::begin(sequence); };
  expect_gradient_reaches<std::deque<Tensor>>({a, {b}}, first, "b.0");
  expect_gradient_reaches<std::list<Tensor>>({a, {b}}, first, "b.0");
  expect_gradient_reaches<std::forward_list<Tensor>>({a, {b}}, first, "b.0");
  expect_gradient_reaches<Tensor[1]>({a, {b}}, first, "b.0");  // NOLINT(modernize-avoid-c-arrays)
  expect_gradient_reaches<std::variant<int, Tensor>>({a, b}, [](const auto& held) { return std::get<1>(held); }, "b");
  expect_gradient_reaches<std::unordered_map<std::string, Tensor>>(
      {a, {{"w", b}, {"v", a}}}, [](const auto& map) { return map.at("w"); }, "b.w");
}

TEST(Containers, ThatAreUnorderedAreWalkedByKey) {
  std::unordered_map<int, Tensor> map;
  for (const int key : {40, 7, 19, 2}) map[key] = scalar(static_cast<float>(key));
  EXPECT_TRUE(holds(destructure(map).first, {2, 7, 19, 40}));
}

TEST(HiddenTensors, InFieldsThatAreNotListedAreRefused) {
  const Tensor x = ones({1});
  const auto loss = [](const auto& model) { return sum(model.a); };
  EXPECT_ERROR(grad(loss)(Forgets<Tensor>{x, x}), "Forgets", "WEFT_FIELDS");
  EXPECT_ERROR(jit(loss)(Forgets<std::vector<Tree>>{x, {x}}), "does not list");
  EXPECT_ERROR(optim::setup(optim::Adam{}, Extended{{x}, x}), "Extended", "derived");
  EXPECT_ERROR(parameter_count(HalfVisited{x, x}), "HalfVisited");
  EXPECT_TRUE(holds(grad(loss)(Forgets<std::string>{x, "a name"}).a, {1}));
}

TEST(HiddenTensors, InPlainValuesAreRefused) {
  const Tensor x = ones({1});
  EXPECT_ERROR(to_tree(Lists<Unmarked>{x, {1, x}}), "Unmarked", "not a tree");
  EXPECT_ERROR(cast(std::queue<Tensor>({x}), DType::f64), "queue");
  EXPECT_ERROR(destructure(Lists<std::function<Tensor()>>{x, [x] { return -x; }}), "function");
  EXPECT_ERROR(zeros_like(std::vector{std::any(x)}), "any");
  EXPECT_EQ(parameter_count(Lists<std::function<Tensor(const Tensor&)>>{x, [](const Tensor& y) { return y; }}), 1);
}

TEST(HiddenTensors, BehindPointersAreRefused) {
  const Tensor x = ones({1});
  EXPECT_ERROR(to_tree(Lists<const Tensor*>{x, &x}), "pointer", "by value");
  EXPECT_ERROR(to_tree(Lists<std::shared_ptr<OneField>>{x, {}}), "pointer");
  EXPECT_ERROR(to_tree(Lists<std::shared_ptr<Unmarked>>{x, {}}), "pointer");
  EXPECT_ERROR(to_tree(Lists<std::reference_wrapper<const Tensor>>{x, x}), "pointer");
  EXPECT_ERROR(to_tree(Lists<std::span<const Tensor>>{x, {}}), "pointer");
  EXPECT_ERROR(to_tree(Lists<const std::map<int, Tree>*>{x, {}}), "pointer");
  EXPECT_ERROR(to_tree(Forgets<std::shared_ptr<Tensor>>{x, {}}), "pointer");
  EXPECT_EQ(parameter_count(
                Lists<std::tuple<const Opaque*, const Chained*, std::shared_ptr<std::vector<int>>, void*>>{x, {}}),
            1);
}

TEST(Stateful, IsATreeWhoseParametersTrain) {
  const nn::BatchNorm layer(2);
  const auto [params, state] = nn::setup(random::key(0), layer);
  const nn::Stateful model{layer, params, state};
  const auto loss = [](nn::Stateful net) { return sum(net(sample({4, 2}))); };
  EXPECT_EQ(parameter_count(model), 4);
  EXPECT_TRUE(holds(jit(grad(loss))(model).params.at("bias"), {4, 4}));
}

}  // namespace
}  // namespace weft::test
