#include "tensor/cut.hpp"

#include <algorithm>
#include <iterator>

namespace weft::detail {

const Cut* CutSet::find(const Node& variable) const {
  if (empty()) return nullptr;
  const auto is_it = [&](const std::weak_ptr<const Node>& other) { return other.lock().get() == &variable; };
  const auto found =
      std::ranges::find_if(*list_, [&](const auto& cut) { return std::ranges::any_of(cut->variables, is_it); });
  return found != list_->end() ? found->get() : nullptr;
}

void CutSet::add(const std::shared_ptr<const Cut>& cut) { add(List{cut}); }

void CutSet::add(const CutSet& other) {
  if (empty()) list_ = other.list_;
  if (!other.empty() && other.list_ != list_) add(*other.list_);
}

void CutSet::add_unrecorded_gradients(const CutSet& other) {
  if (other.empty()) return;
  List cuts = *other.list_;
  std::erase_if(cuts, [](const auto& cut) { return cut->cause != Cut::Cause::unrecorded_gradient; });
  add(cuts);
}

void CutSet::add(const List& cuts) {
  const List none;
  const List& own = empty() ? none : *list_;
  if (std::ranges::includes(own, cuts)) return;
  List both;
  std::ranges::set_union(own, cuts, std::back_inserter(both));
  // This keeps the list short in a value, such as a momentum, that gathers a cut at every step.
  std::erase_if(both, [](const auto& cut) {
    return std::ranges::all_of(cut->variables, [](const auto& variable) { return variable.expired(); });
  });
  list_ = both.empty() ? nullptr : std::make_shared<const List>(std::move(both));
}

}  // namespace weft::detail
