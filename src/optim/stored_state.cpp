#include "optim/stored_state.hpp"

#include <fmt/format.h>

#include "core/fail.hpp"
#include "optim/arrangement.hpp"

namespace weft::detail {

namespace {

constexpr std::string_view kCaller = "checkpoint";

/// Per leaf of the model: its position in the order of the sorted paths.
std::vector<std::size_t> rows_of(const Arrangement::Content& content) {
  std::vector<std::string> sorted = content.model.paths;
  std::ranges::sort(sorted);
  std::vector<std::size_t> rows;
  for (const std::string& path : content.model.paths)
    rows.push_back(std::ranges::lower_bound(sorted, path) - sorted.begin());
  return rows;
}

Tensor by_rows(const std::vector<std::size_t>& rows, const auto& is_set) {
  std::vector<bool> flags(rows.size());
  for (std::size_t leaf = 0; leaf < rows.size(); ++leaf) flags[rows[leaf]] = is_set(leaf);
  return tensor(flags);
}

Flags by_leaves(const std::vector<std::size_t>& rows, const Tree& stored, const std::string& path) {
  const std::vector<bool> flags = stored.at(path).to_vector<bool>();
  if (flags.size() != rows.size())
    fail("its optimiser is for {} tensors, and this one for {}", flags.size(), rows.size());
  Flags ordered;
  for (const std::size_t row : rows) ordered.push_back(flags[row]);
  return ordered;
}

std::string rule_names(const Arrangement::Content& content) {
  std::vector<std::string> names;
  for (const Stage& stage : content.stages) names.push_back(type_name(stage.rule->type));
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Calls `f(path, hyperparameter's name, its schedule for each leaf)`.
void for_each_hyperparameter(auto& content, const auto& f) {
  for (std::size_t position = 0; position < content.stages.size(); ++position) {
    auto& stage = content.stages[position];
    for (std::size_t index = 0; index < stage.schedules.size(); ++index) {
      const std::string& name = stage.rule->names[index];
      f(fmt::format("scheduled.{}.{}", position, name), name, stage.schedules[index]);
    }
  }
}

}  // namespace

Tree stored_state(const optim::State& state) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kCaller);
  const std::vector<std::size_t> rows = rows_of(content);
  Tree stored = to_tree(state);
  stored.set("rules", Tree(rule_names(content)));
  stored.set("frozen", by_rows(rows, [&](std::size_t leaf) { return content.slots[leaf].is_frozen; }));
  for_each_hyperparameter(content, [&](const std::string& path, const std::string& /*name*/, const auto& schedules) {
    if (std::ranges::count(schedules, nullptr) == std::ssize(schedules)) return;
    stored.set(path, by_rows(rows, [&](std::size_t leaf) { return schedules[leaf] != nullptr; }));
  });
  return stored;
}

optim::State restored_state(const optim::State& like, const Tree& stored) {
  Arrangement::Content content = Optimiser::arrangement(like).content(kCaller);
  if (const Tree::Value rules = stored.value("rules"); rules != Tree::Value(rule_names(content))) {
    fail("its optimiser is {}, but this one is {}", to_string(stored["rules"]), rule_names(content));
  }
  const std::vector<std::size_t> rows = rows_of(content);
  const Flags is_frozen = by_leaves(rows, stored, "frozen");
  for (std::size_t leaf = 0; leaf < rows.size(); ++leaf) content.slots[leaf].is_frozen = is_frozen[leaf];
  for_each_hyperparameter(content, [&](const std::string& path, const std::string& name, auto& schedules) {
    const Flags had_one = stored.contains(path) ? by_leaves(rows, stored, path) : Flags(rows.size());
    for (std::size_t leaf = 0; leaf < rows.size(); ++leaf) {
      if (!had_one[leaf]) schedules[leaf] = nullptr;
      if (!had_one[leaf] || schedules[leaf]) continue;
      fail("there, {} follows a schedule for \"{}\". A file cannot hold that, so set it before you restore", name,
           content.model.paths[leaf]);
    }
  });

  const auto is_tensor_of_state = [](const std::string& path) {
    return path != "frozen" && !is_within(path, "scheduled");
  };
  const auto take = [](const Tensor& own, const Tensor& given) {
    if (own.shape() != given.shape() || own.dtype() != given.dtype())
      fail("the file has {}, and not {}", given.spec(), own.spec());
    return given.to(own.device());
  };
  const auto each = [&](const NamedLeaves& named, std::size_t leaf, const Tensor& given) {
    return take(named.leaves[leaf], given);
  };
  optim::State state =
      map_named("the optimiser's state, here and in the file", each, like, partition(stored, is_tensor_of_state).first);
  Optimiser::arrangement(state) = Arrangement(std::move(content));
  return state;
}

}  // namespace weft::detail
