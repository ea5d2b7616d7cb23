#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Pose {
  Tensor angle;
  Tensor mass;
  int id;
};

}  // namespace
}  // namespace weft::test

template <>
struct weft::Fields<weft::test::Pose> {
  static void visit(auto& pose, auto& field) {
    field("angle", pose.angle);
    field("mass", pose.mass, {.trainable = false});
    field("id", pose.id);
  }
};

namespace weft::test {
namespace {

using Names = std::vector<std::string>;

Names names_of(const Tree& tree) {
  Names names;
  for (const auto& [name, child] : tree.children()) names.push_back(name);
  return names;
}

Tree mixed() {
  return {{"w", tensor<float>({3, -4}, {2, 1})},
          {"inner.z", tensor<std::complex<float>>({{0, 12}})},
          {"inner.steps", arange(3)},
          {"training", true}};
}

TEST(TreeTools, ATypeThatCannotBeEditedGetsATrait) {
  const Pose pose{scalar(2.0), scalar(3.0), 7};
  const Pose slopes = jit(grad([](const Pose& p) { return p.angle * p.mass * p.id; }))(pose);
  EXPECT_TRUE(holds(slopes.angle, {21}) && holds(slopes.mass, {0}) && slopes.id == 7);
  EXPECT_EQ(names_of(to_tree(pose)), (Names{"angle", "mass"}));
}

TEST(TreeTools, MapsWithPathsOverSeveralTrees) {
  const std::map<std::string, std::array<Tensor, 2>> tree{{"k", {ones({1}), ones({1})}}};
  const auto choose = [](const std::string& path, const Tensor& a, const Tensor& b) {
    return path == "k.1" ? a + b : a;
  };
  EXPECT_TRUE(holds(destructure(tree_map_with_path(choose, tree, tree)).first, {1, 2}));
}

TEST(TreeTools, ListsAndCountsParameters) {
  const auto listed = trainables_with_paths(mixed());
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[1].first, "inner.z");
  EXPECT_EQ(parameter_count(mixed()), 3);
  EXPECT_EQ(element_count(mixed()), 6);
  EXPECT_EQ(parameter_dtype(mixed()), DType::c64);
  EXPECT_TRUE(holds(grad([](const Tree& t) { return sum(trainables(t)[0]); })(mixed()).at("w"), {1, 1}));
}

TEST(TreeTools, FindIsEmptyWhenAbsent) {
  EXPECT_TRUE(holds(find(mixed(), "inner.steps").value(), {0, 1, 2}));
  EXPECT_FALSE(find(mixed(), "inner.other") || find(mixed(), "inner") || mixed().find("w.x"));
  EXPECT_EQ(names_of(mixed().find("inner").value()), (Names{"z", "steps"}));
}

TEST(TreeTools, MergeKeepsTheLeftOrderAndTheRightValues) {
  const Tree both = merge({{"b", ones({1})}, {"a.x", ones({1})}}, {{"c", 3}, {"a.y", ones({2})}, {"b", zeros({1})}});
  EXPECT_EQ(names_of(both), (Names{"b", "a", "c"}));
  EXPECT_EQ(names_of(both["a"]), (Names{"x", "y"}));
  EXPECT_TRUE(holds(both.at("b"), {0}));
}

TEST(TreeTools, MergeIgnoresAnEmptySideAndRefusesTwoLeaves) {
  EXPECT_EQ(merge(Tree(1.0), Tree()).value(""), Tree::Value(1.0));
  EXPECT_EQ(merge(Tree(), Tree(1.0)).value(""), Tree::Value(1.0));
  EXPECT_ERROR(merge(Tree(full({1}, 2.0)), Tree(1)), "merge", "a tensor", "a plain value");
  EXPECT_ERROR(merge({{"a", ones({1})}}, {{"a.b", ones({1})}}), "\"a\"", "a tensor", "a branch with b");
  const Tensor shared = tied(ones({1}));
  EXPECT_ERROR(merge({{"a", shared}, {"b", shared}}, {{"a", zeros({1})}, {"b", ones({1})}}), "merge", "tied");
  EXPECT_ERROR(tree_map(add, Tree{{"a", ones({2})}}, Tree{{"a", ones({3})}}), "\"a\"", "[2]", "[3]");
}

TEST(TreeTools, PartitionAndMergeUndoEachOther) {
  const auto [chosen, rest] = partition(mixed(), {"inner.z", "training"});
  EXPECT_EQ(names_of(chosen), (Names{"inner", "training"}));
  EXPECT_EQ(names_of(rest["inner"]), Names{"steps"});
  EXPECT_TRUE(trees_close(merge(chosen, rest), mixed(), 0));
  EXPECT_ERROR(partition(mixed(), {"outer"}), "outer", "inner");
}

TEST(TreeTools, SelectsChildrenByPosition) {
  EXPECT_EQ(names_of(select_children(mixed(), {-1, 0})), (Names{"training", "w"}));
  EXPECT_ERROR(select_children(mixed(), {3}), "no child 3");
}

TEST(TreeTools, StructureGivesShapesWithOrWithoutTheBatch) {
  const std::pair batch{ones({8, 3}), arange(8)};
  EXPECT_EQ(structure(batch).first.spec(), batch.first.spec());
  EXPECT_EQ(structure(batch, {.batch = false}).first.shape(), Shape{3});
  EXPECT_EQ(structure(batch, {.batch = false}).second.spec(), (Spec{{}, DType::i64}));
  EXPECT_ERROR(structure(Tree{{"x", scalar(1)}}, {.batch = false}), "\"x\"", "batch");
}

TEST(TreeTools, TreatsTheParametersAsOneVector) {
  const Tree sum = tree_add(mixed(), mixed(), 0.5);
  EXPECT_TRUE(holds(sum.at("w"), {4.5, -6}) && holds(sum.at("inner.steps"), {0, 1, 2}));
  EXPECT_TRUE(is_equal(tree_dot(mixed(), mixed()), scalar(std::complex<float>(169))));
  EXPECT_TRUE(
      holds(stack({tree_norm(mixed()), tree_norm(mixed(), 1), tree_norm(mixed(), kInfinity)}), {13, 19, 12}, 1e-6));
  EXPECT_TRUE(holds(tree_norm(zeros_like(mixed())), {0}));
  EXPECT_TRUE(holds(grad([](const Tree& t) { return tree_norm(t); })(zeros_like(mixed())).at("w"), {0, 0}));
}

TEST(TreeTools, AllFiniteSeesEveryTensor) {
  EXPECT_TRUE(all_finite(mixed()).item<bool>() && all_finite(Tree()).item<bool>());
  EXPECT_FALSE(all_finite(Pose{scalar(1.0), scalar(kNaN), 0}).item<bool>());
}

TEST(TreeTools, CastChangesOnlyThePrecision) {
  const Tree wide = cast(mixed(), DType::f64);
  EXPECT_EQ(wide.at("w").dtype(), DType::f64);
  EXPECT_EQ(wide.at("inner.z").dtype(), DType::c128);
  EXPECT_EQ(wide.at("inner.steps").dtype(), DType::i64);
  EXPECT_EQ(cast(wide, DType::bf16).at("inner.z").dtype(), DType::c64);
  EXPECT_ERROR(cast(wide, DType::i32), "cast", "int32");
}

TEST(TreeTools, AMismatchPrintsThePathAndBothSides) {
  const Tree a{{"layer.weight", ones({2, 3})}};
  EXPECT_ERROR(tree_add(a, Tree{{"layer.weight", ones({3})}}), "layer.weight", "[2, 3]", "[3]");
  EXPECT_ERROR(tree_dot(a, Tree{{"layer", ones({3})}}), "layer.weight", "[2, 3]", "\"layer\" is float32[3]");
}

}  // namespace
}  // namespace weft::test
