#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tree tied_model() {
  const Tensor shared = tied(tensor<float>({1, 2}));
  return {{"a", shared}, {"b", tensor<float>({3, 4})}, {"c", shared}};
}

bool keeps_tie(const Tree& tree) {
  return are_tied(tree.at("a"), tree.at("c")) && !are_tied(tree.at("a"), tree.at("b"));
}

Tensor tied_product(const Tree& p) { return sum(p.at("a") * p.at("c")); }

TEST(Ties, CopiesOfAHandleAreNotTiedUnlessAsked) {
  const Tensor plain = zeros({2});
  EXPECT_EQ(parameter_count(std::pair{plain, plain}), 4);
  const Tensor shared = tied(plain);
  EXPECT_EQ(parameter_count(std::tuple{shared, shared, plain}), 4);
}

TEST(Ties, TheResultOfAnOpIsNeverTied) {
  const Tensor x = tied(ones({2}));
  int position = 0;
  for (const Tensor& y :
       {x.to(DType::f32), x.to(Device::cpu()), reshape(x, {2}), identity(x), +x, real(x), conj(x), transpose(x),
        broadcast_to(x, {2}), slice(x, 0, 0, 2), concat({x}), add_all({x}), prod(x, std::vector<int>()),
        sum(x, std::vector<int>()), clip(x, std::nullopt, std::nullopt)}) {
    EXPECT_FALSE(are_tied(x, y)) << position;
    ++position;
  }
}

TEST(Ties, AGradientHoldsTheTotalInEachPlace) {
  for (const Tree& slopes : {grad(tied_product)(tied_model()), jit(grad(tied_product))(tied_model())}) {
    EXPECT_TRUE(keeps_tie(slopes) && holds(slopes.at("c"), {2, 4}));
  }
  const Tree marked = variable(tied_model());
  EXPECT_TRUE(holds(gradients(tied_product(marked))[marked].at("a"), {2, 4}));
  EXPECT_TRUE(holds(hvp(tied_product, tied_model(), ones_like(tied_model())).at("c"), {2, 2}));
}

TEST(Ties, EveryTransformKeepsThem) {
  const auto doubled = [](const Tree& p) { return tree_scale(p, 2); };
  const Tree model = tied_model();
  EXPECT_TRUE(keeps_tie(jit(doubled)(model)));
  EXPECT_TRUE(keeps_tie(vmap(doubled)(model)));
  EXPECT_TRUE(keeps_tie(jvp(doubled, model, model).second));
  EXPECT_TRUE(keeps_tie(checkpoint(doubled)(model)));
  EXPECT_TRUE(keeps_tie(cond(scalar(true), doubled, doubled, model)));
  EXPECT_TRUE(keeps_tie(scan([&](const Tree& p) { return std::pair{doubled(p), p}; }, model, 3).second));
  EXPECT_TRUE(keeps_tie(cast(model, DType::f64)));
}

TEST(Ties, NeverCrossArguments) {
  const auto loss = [](const Tree& p, const Tree& target) { return sum(p.at("a") * target.at("c")); };
  const Tree model = tied_model();
  EXPECT_TRUE(holds(grad(loss)(model, model).at("a"), {1, 2}));
  EXPECT_TRUE(holds(jit(grad(loss))(model, model).at("a"), {1, 2}));
}

TEST(Ties, AreInTheSignatureByTheirPlacesAlone) {
  const auto slopes = jit(grad(tied_product));
  slopes(tied_model());
  slopes(tied_model());
  EXPECT_EQ(slopes.stats().traces, 1);
  EXPECT_TRUE(holds(slopes(untied(tied_model())).at("a"), {1, 2}));
}

TEST(Ties, ACloneCanLiveBesideItsOriginal) {
  const Tree model = tied_model();
  EXPECT_EQ(parameter_count(std::pair{model, model}), 6);
  EXPECT_EQ(parameter_count(std::pair{model, clone(model)}), 8);
  EXPECT_TRUE(keeps_tie(clone(model)));
  EXPECT_EQ(parameter_count(untied(model)), 6);
}

TEST(Ties, WritingToOnePlaceWritesToAll) {
  Tree model = tied_model();
  model.set("c", zeros({2}));
  for (const Tree& tree :
       {model, replace_at(tied_model(), "c", zeros({2})), merge(tied_model(), {{"c", zeros({2})}})}) {
    EXPECT_TRUE(keeps_tie(tree) && holds(tree.at("a"), {0, 0}));
  }
}

TEST(Ties, TreesWithOtherTiesDoNotMix) {
  EXPECT_ERROR(tree_add(tied_model(), untied(tied_model())), "\"a\" and \"c\"", "tied in the first");
  EXPECT_ERROR(tree_map(add, untied(tied_model()), tied_model()), "\"a\" and \"c\"", "tied in the second");
}

TEST(Ties, PartitionKeepsThemTogether) {
  const auto [chosen, rest] = partition(tied_model(), {"c"});
  EXPECT_TRUE(chosen.contains("a") && !rest.contains("a"));
  EXPECT_TRUE(keeps_tie(merge(chosen, rest)));
}

TEST(ShareParameters, TiesPathsAndBranches) {
  const Tree layer{{"weight", ones({2})}, {"bias", zeros({1})}};
  const Tree model{{"first", layer}, {"second", tree_scale(layer, 5)}, {"head", full({2}, 7.0)}};
  const Tree shared = share_parameters(model, {{"first", "second"}});
  EXPECT_EQ(parameter_count(shared), 5);
  EXPECT_TRUE(holds(shared.at("second.weight"), {1, 1}));
  EXPECT_TRUE(holds(share_parameters(shared, {{"head", "first.weight"}}).at("second.weight"), {7, 7}));

  EXPECT_ERROR(share_parameters(model, {{"head", "first.bias"}}), "head", "first.bias", "[2]", "[1]");
  EXPECT_ERROR(share_parameters(model, {{"head", "first"}}), "same names");
  EXPECT_ERROR(share_parameters(model, {{"head", "tail"}}), "tail");
  EXPECT_ERROR(share_parameters(model, {{"head", "first.weight"}, {"head", "second.weight"}}), "two groups");
}

}  // namespace
}  // namespace weft::test
