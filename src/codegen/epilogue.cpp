#include "codegen/epilogue.hpp"

#include <algorithm>

namespace weft::detail {

namespace {

int product_step(const Region& epilogue) {
  const auto is_product = [](const Step& step) { return step.op == Op::matmul || is_convolution(step.op); };
  return static_cast<int>(std::ranges::find_if(epilogue.steps, is_product) - epilogue.steps.begin());
}

}  // namespace

std::optional<Access> take_addend(Region& epilogue) {
  std::vector<Step>& steps = epilogue.steps;
  const auto uses_of = [&](int index) {
    auto count = std::ranges::count(epilogue.stores, index, &Store::step);
    for (const Step& step : steps) count += std::ranges::count(step.operands, index);
    return count;
  };
  const int product = product_step(epilogue);
  const auto sum = std::ranges::find_if(
      steps, [&](const Step& step) { return step.op == Op::add && std::ranges::count(step.operands, product) == 1; });
  if (sum == steps.end() || uses_of(product) != 1) return std::nullopt;
  const int other = sum->operands[0] + sum->operands[1] - product;
  if (steps[other].op != Op::input || !epilogue.has_contiguous_rows(steps[other].access) || uses_of(other) != 1)
    return std::nullopt;

  Access addend = steps[other].access;
  *sum = steps[product];
  const auto renumber = [&](int& index) { index -= (index > product ? 1 : 0) + (index > other ? 1 : 0); };
  for (Step& step : steps) std::ranges::for_each(step.operands, renumber);
  for (Store& store : epilogue.stores) renumber(store.step);
  steps.erase(steps.begin() + std::max(product, other));
  steps.erase(steps.begin() + std::min(product, other));
  return addend;
}

std::optional<Access> take_destination(Region& epilogue, bool needs_no_gaps) {
  std::vector<Step>& steps = epilogue.steps;
  const int product = product_step(epilogue);
  int last_use = product;
  for (int index = product; index < std::ssize(steps); ++index) {
    if (std::ranges::count(steps[index].operands, product) > 0) last_use = index;
  }
  const auto can_hold = [&](const Store& store) {
    const auto reads_old_value = [&](const Step& step) {
      return step.access.slot == store.access.slot && step.access.offset == store.access.offset;
    };
    if (needs_no_gaps && !is_contiguous(epilogue.domain, store.access.strides)) return false;
    return (store.step == product || store.step >= last_use) && steps[store.step].dtype == steps[product].dtype &&
           epilogue.has_contiguous_rows(store.access) && std::ranges::none_of(steps, reads_old_value);
  };
  // The stores are in the order of their steps, so the product's own comes first.
  const auto store = std::ranges::find_if(epilogue.stores, can_hold);
  if (store == epilogue.stores.end()) return std::nullopt;

  Access destination = store->access;
  if (store->step == product) epilogue.stores.erase(store);
  load_product_from(epilogue, destination);
  return destination;
}

void load_product_from(Region& epilogue, const Access& source) {
  Step& step = epilogue.steps[product_step(epilogue)];
  step.op = Op::input;
  step.access = source;
}

}  // namespace weft::detail
