#include "tensor/promotion.hpp"

#include <algorithm>
#include <unordered_map>

#include "backend/eager.hpp"
#include "core/fail.hpp"

namespace weft::detail {

/// The ops that made a tensor whose dtype is float32 only by default. It holds no rounded float32 values, only exact
/// inputs and other Recipes, so the tensor can be computed again in float64.
struct Recipe {
  struct Ingredient {
    std::shared_ptr<const Recipe> recipe;
    Tensor exact;  // if there is no recipe
  };

  Op op;
  Spec spec;
  Attributes attributes{};
  std::vector<Ingredient> inputs{};
  int depth = 0;
  /// The marker of a WideningProbe has the op `input`, and stands in for the Recipe of all that is made from its
  /// placeholders.
  mutable bool was_widened = false;

  bool is_marker() const { return op == Op::input; }
};

namespace {

/// It bounds the memory that a long chain of ops keeps alive. A deeper Recipe has no inputs, and cannot be followed.
constexpr int kMostDepth = 100;
/// A Recipe for at most this many elements, such as a counter or a clock, does not stop at kMostDepth. It is evaluated
/// in float64 there, and a new Recipe starts from that result.
constexpr std::int64_t kMostRenewed = 16;

bool is_single(DType dtype) { return dtype == DType::f32 || dtype == DType::c64; }

Tensor follow_recipe(const Recipe& recipe, std::unordered_map<const Recipe*, Tensor>& known) {
  if (const auto found = known.find(&recipe); found != known.end()) return found->second;
  const auto& [shape, dtype, device] = recipe.spec;
  const DType wide = result_type(dtype, DType::f64);
  if (recipe.op == Op::fill) return wrap(Array::filled(shape, recipe.attributes.as<FillValue>().value.to(wide)));
  std::vector<Tensor> inputs;
  for (const auto& [inner, exact] : recipe.inputs)
    inputs.push_back(inner != nullptr ? follow_recipe(*inner, known) : exact);
  if (recipe.op == Op::cast) return known[&recipe] = inputs[0].to(wide);
  return known[&recipe] = recipe.op == Op::transfer ? inputs[0].to(device)
                                                    : apply(recipe.op, shape, wide, inputs, recipe.attributes);
}

std::shared_ptr<const Recipe> make_recipe(Op op, const Spec& result, std::span<const Tensor> inputs,
                                          const Attributes& attributes) {
  std::shared_ptr<const Recipe> marker;
  for (const Tensor& input : inputs) {
    const std::shared_ptr<const Recipe>& own = node_of(input).recipe;
    if (own == nullptr || !own->is_marker()) continue;
    // The result can carry only one probe's marker. The other probe loses track of it, so assumes that it is widened.
    if (marker != nullptr && marker != own) marker->was_widened = true;
    marker = own;
  }
  if (marker != nullptr) return marker;

  auto recipe = std::make_shared<Recipe>(Recipe{op, result, attributes});
  for (const Tensor& input : inputs) {
    const Node& node = node_of(input);
    if (node.recipe != nullptr) {
      recipe->depth = std::min(std::max(recipe->depth, node.recipe->depth + 1), kMostDepth + 1);
      recipe->inputs.push_back({node.recipe, {}});
    } else {
      recipe->inputs.push_back({nullptr, node.value.is_live() ? wrap(owning(node.value)) : input});
    }
  }
  if (recipe->depth == kMostDepth && result.shape.elements() <= kMostRenewed && result.device.is_cpu()) {
    std::unordered_map<const Recipe*, Tensor> known;
    const Tensor exact = follow_recipe(*recipe, known);
    return make_recipe(Op::cast, result, std::span(&exact, 1), {});
  }
  if (recipe->depth > kMostDepth) recipe->inputs.clear();
  return recipe;
}

/// `x` must be new, so that nobody else has its node.
Tensor with_recipe(Tensor x, std::shared_ptr<const Recipe> recipe) {
  node_of(x).recipe = std::move(recipe);
  return x;
}

}  // namespace

Tensor promoted(const Tensor& x, DType dtype) {
  const Recipe* recipe = node_of(x).recipe.get();
  if (recipe == nullptr || real_dtype(dtype) != DType::f64) return x.to(dtype);
  if (recipe->is_marker()) {
    recipe->was_widened = true;
    return x.to(dtype);
  }
  if (recipe->depth > kMostDepth) {
    fail(
        "A {} that is float32 only by default meets {}, and more than {} ops in a row have rounded it. Give the dtype "
        "where it starts, as in zeros(shape, DType::f64), or accept its rounding with Tensor::to.",
        x.spec(), dtype, kMostDepth);
  }
  std::unordered_map<const Recipe*, Tensor> known;
  return apply(Op::refine, x.shape(), dtype, {x.to(dtype), follow_recipe(*recipe, known).to(dtype)});
}

Tensor by_default(const Tensor& x, DType dtype) {
  if (dtype == x.dtype() || !is_single(dtype)) return promoted(x, dtype);
  return with_recipe(x.to(dtype), make_recipe(Op::cast, {x.shape(), dtype}, std::span(&x, 1), {}));
}

Tensor filled_by_default(const Shape& shape, Scalar value, DType dtype) {
  Tensor x = wrap(Array::filled(shape, value.to(dtype)));
  if (!is_single(dtype)) return x;
  return with_recipe(std::move(x), make_recipe(Op::fill, {shape, dtype}, {}, FillValue{value}));
}

bool can_be_widened(const Tensor& x) {
  const Recipe* recipe = node_of(x).recipe.get();
  return recipe != nullptr && !recipe->is_marker() && recipe->depth <= kMostDepth;
}

bool is_rounded_by_default(const Tensor& x) {
  const Recipe* recipe = node_of(x).recipe.get();
  if (recipe == nullptr || recipe->is_marker()) return false;
  if (recipe->op != Op::fill) return true;
  const Scalar value = recipe->attributes.as<FillValue>().value;
  return value.to(x.dtype()).to(DType::c128) != value.to(DType::c128);
}

WideningProbe::WideningProbe() : marker_(make_recipe(Op::input, {}, {}, {})) {}

void WideningProbe::watch(const Tensor& placeholder, const Tensor& argument) const {
  const std::shared_ptr<const Recipe>& own = node_of(argument).recipe;
  if (is_single(placeholder.dtype())) node_of(placeholder).recipe = own != nullptr && own->is_marker() ? own : marker_;
}

bool WideningProbe::has_seen_widening() const { return marker_->was_widened; }

std::shared_ptr<const Recipe> recipe_for(Op op, const Spec& result, std::span<const Tensor> inputs,
                                         const Attributes& attributes) {
  // The results of `cast` and `nextafter` are float32 on purpose, and not by default, so they get no Recipe.
  if (!is_single(result.dtype) || op == Op::cast || op == Op::nextafter) return nullptr;
  const auto is_chosen = [](const Tensor& x) { return is_inexact(x.dtype()) && !has_default_precision(x); };
  return std::ranges::any_of(inputs, is_chosen) ? nullptr : make_recipe(op, result, inputs, attributes);
}

}  // namespace weft::detail
