#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Paths = std::vector<std::string>;

template <class T>
concept Settable = requires(T&& tree) { std::forward<T>(tree).set("a", Tree()); };
static_assert(Settable<Tree&> && !Settable<Tree>, "a change to a temporary subtree must not compile");

struct Block {
  Tensor weight;
  std::optional<Tensor> bias;
  WEFT_FIELDS(weight, bias)
};

struct Network {
  std::vector<Block> blocks;
  std::map<std::string, Tensor> heads;
  std::pair<Tensor, Tree> extra;
  int depth = 2;
  WEFT_FIELDS(blocks, heads, extra, depth)
};
static_assert(std::is_aggregate_v<Network>);

Network make_network() {
  return {.blocks = {{full({2}, 1.0), full({1}, 2.0)}, {full({2}, 3.0), std::nullopt}},
          .heads = {{"value", full({1}, 4.0)}},
          .extra = {full({1}, 5.0), Tree{{"a.b", full({1}, 6.0)}, {"training", true}}},
          .depth = 7};
}

Paths paths_of(const Tree& tree) {
  Paths paths;
  for (const auto& [path, leaf] : tree.leaves()) paths.push_back(path);
  return paths;
}

TEST(Tree, KeepsTheOrderOfInsertion) {
  Tree tree{{"z", ones({2})}, {"b", Tree{{"c", zeros({3})}}}, {"a.x", ones({1})}};
  tree.set("b.a", ones({1}));
  tree.set("z", zeros({1}));
  EXPECT_EQ(paths_of(tree), (Paths{"z", "b.c", "b.a", "a.x"}));
}

TEST(Tree, FindsTensorsAndSubtreesByPath) {
  const Tree tree{{"a", ones({2})}, {"b", Tree{{"c", zeros({3})}}}};
  EXPECT_TRUE(holds(tree.at("b.c"), {0, 0, 0}));
  EXPECT_EQ(paths_of(tree["b"]), Paths{"c"});
  EXPECT_TRUE(holds(tree["a"].at(""), {1, 1}));
  EXPECT_TRUE(tree.contains("b") && tree.contains("b.c") && tree.contains(""));
  EXPECT_FALSE(tree.contains("c") || tree.contains("a.b") || tree.contains("b.c.d"));
}

TEST(Tree, ACopyIsIndependent) {
  const Tree original{{"b.c", zeros({3})}};
  Tree copy = original;
  copy.set("b.c", ones({3}));
  EXPECT_TRUE(holds(original.at("b.c"), {0, 0, 0}));
  EXPECT_TRUE(holds(copy.at("b.c"), {1, 1, 1}));
}

TEST(Tree, HoldsPlainValuesThatAreNotLeaves) {
  const Tree tree{{"flag", true}, {"count", 3}, {"rate", 0.5F}, {"name", Tree(std::string("x"))}};
  EXPECT_EQ(tree.value("flag"), Tree::Value(true));
  EXPECT_EQ(tree.value("count"), Tree::Value(std::int64_t{3}));
  EXPECT_EQ(tree.value("rate"), Tree::Value(0.5));
  EXPECT_EQ(tree.value("name"), Tree::Value(std::string("x")));
  EXPECT_TRUE(tree.leaves().empty());
  EXPECT_FALSE(tree.empty());
  EXPECT_TRUE(Tree().empty());
}

TEST(Tree, AWrongPathListsWhatIsThere) {
  const Tree tree{{"layer.weight", ones({2})}, {"layer.bias", ones({2})}, {"flag", true}};
  EXPECT_ERROR(tree.at("layer.wieght"), "layer.wieght", "weight", "bias");
  EXPECT_ERROR(tree["head"], "head", "layer");
  EXPECT_ERROR(tree.at("layer"), "layer", "weight");
  EXPECT_ERROR(tree.at("flag"), "flag");
  EXPECT_ERROR(tree.value("layer.bias"), "layer.bias");
}

TEST(Tree, PrintsALinePerLeaf) {
  const Tree tree{{"layer.weight", ones({2, 3})}, {"training", true}};
  EXPECT_TRUE(mentions(to_string(tree), {"layer.weight", "float32[2, 3]", "\n", "training", "true"}));
}

TEST(TreeMap, CombinesTreesLeafByLeaf) {
  const Tree a{{"x", tensor<float>({1, 2})}, {"y.z", scalar(3.0)}, {"flag", true}};
  const Tree mixed = tree_map([](const Tensor& p, const Tensor& q) { return (p + q) / 2; }, a, tree_map(square, a));
  EXPECT_TRUE(trees_close(mixed, {{"x", tensor<float>({1, 3})}, {"y.z", scalar(6.0)}}, 0));
  EXPECT_EQ(mixed.value("flag"), Tree::Value(true));
}

TEST(TreeMap, NamesThePathThatDiffers) {
  const auto first = [](const Tensor& p, const Tensor& /*q*/) { return p; };
  const Tree a{{"same", ones({1})}, {"left", ones({1})}};
  EXPECT_ERROR(tree_map(first, a, Tree{{"same", ones({1})}, {"right", ones({1})}}), "tree_map", "left", "right");
  EXPECT_ERROR(tree_map(first, a, Tree{{"same", ones({1})}}), "tree_map", "left");
}

TEST(UserTypes, HaveDottedPathsThroughEveryContainer) {
  EXPECT_EQ(detail::named_leaves(make_network()).paths,
            (Paths{"blocks.0.weight", "blocks.0.bias", "blocks.1.weight", "heads.value", "extra.0", "extra.1.a.b"}));
}

TEST(UserTypes, PassThroughTransformsWithTheirPlainFields) {
  const auto loss = [](const Network& network) {
    Tensor total = scalar(0.0F);
    for (const Tensor& leaf : detail::flatten(network)) total += sum(square(leaf)) * network.depth;
    return total;
  };
  for (const Network& slopes : {grad(loss)(make_network()), jit(grad(loss))(make_network())}) {
    EXPECT_TRUE(holds(concat(detail::flatten(slopes)), {14, 14, 28, 42, 42, 56, 70, 84}));
    EXPECT_EQ(slopes.depth, 7);
    EXPECT_FALSE(slopes.blocks[1].bias.has_value());
    EXPECT_EQ(slopes.extra.second.value("training"), Tree::Value(true));
  }
}

}  // namespace
}  // namespace weft::test
