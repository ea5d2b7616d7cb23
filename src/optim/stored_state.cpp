#include "optim/stored_state.hpp"

#include <fmt/format.h>

#include <cmath>

#include <set>
#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "optim/number.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

constexpr std::string_view kRestoring = "checkpoint";

/// A value for each leaf of the model, which a file has in the order of the sorted paths.
class PerLeaf {
 public:
  explicit PerLeaf(const NamedLeaves& model) {
    std::vector<std::string> sorted = model.paths;
    std::ranges::sort(sorted);
    for (const std::string& path : model.paths)
      rows_.push_back(std::ranges::lower_bound(sorted, path) - sorted.begin());
  }

  template <class T>
  Tensor stored(const std::vector<T>& values) const {
    std::vector<T> ordered(rows_.size());
    for (std::size_t leaf = 0; leaf < rows_.size(); ++leaf) ordered[rows_[leaf]] = values[leaf];
    return tensor(ordered);
  }

  template <class T>
  std::vector<T> restored(const Tensor& stored) const {
    const std::vector<T> ordered = stored.to_vector<T>();
    if (ordered.size() != rows_.size())
      fail("its optimiser is for {} tensors, and this one for {}", ordered.size(), rows_.size());
    std::vector<T> values;
    for (const std::size_t row : rows_) values.push_back(ordered[row]);
    return values;
  }

 private:
  std::vector<std::size_t> rows_;
};

auto stored_stages(auto& content) {
  return std::span(content.stages).subspan(!content.stages.empty() && content.stages[0].label == kTeamLabel ? 1 : 0);
}

/// The part of the tensors that files leave out, and the rest.
std::pair<Tree, Tree> split_off_team(const optim::State& state) {
  return partition(to_tree(state), [](const std::string& path) { return is_within(path, kTeamLabel); });
}

std::string rule_names(const Arrangement::Content& content) {
  std::vector<std::string> names;
  for (const Stage& stage : stored_stages(content)) names.push_back(type_name(stage.rule->type));
  return fmt::format("{}", fmt::join(names, ", "));
}

Flags covered_by(const Stage& stage) {
  Flags flags(stage.rows.size());
  for (const std::size_t leaf : stage.leaves) flags[leaf] = true;
  return flags;
}

/// Per leaf: what a hyperparameter's schedule now gives, or NaN if it has none.
std::vector<double> scheduled_values(const Stage& stage, std::size_t index, const Leaves& numbers) {
  std::map<const Schedule*, double> known{{nullptr, NAN}};
  std::vector<double> values;
  for (const auto& schedule : stage.schedules[index]) {
    if (!known.contains(schedule.get()))
      known[schedule.get()] = (*schedule)(as_step(numbers[stage.clock()].to(Device::cpu()))).item<double>();
    values.push_back(known[schedule.get()]);
  }
  return values;
}

std::string schedule_path(const Stage& stage, std::size_t index) {
  return fmt::format("scheduled.{}.{}", stage.label, stage.rule->names[index]);
}

/// What a hyperparameter's schedules give at some steps. It is empty if no leaf has one.
std::string schedules_in_words(const Stage& stage, std::size_t index) {
  std::map<const Schedule*, std::string> known{{nullptr, "none"}};
  std::set<std::string> distinct;
  for (const std::size_t leaf : stage.leaves) {
    const auto& schedule = stage.schedules[index][leaf];
    const auto [entry, is_new] = known.try_emplace(schedule.get());
    // Steps that are not round find a decay of any period.
    for (std::int64_t step = 0; is_new && step < 10'000'000; step = step * 3 + 1) {
      entry->second += fmt::format("{}{:.7g}", step > 0 ? " " : "", (*schedule)(as_step(step)).item<double>());
    }
    distinct.insert(entry->second);
  }
  return known.size() > 1 ? fmt::format(", {} by schedule ({})", stage.rule->names[index], fmt::join(distinct, "), ("))
                          : "";
}

/// Short, but all but sure to differ for other paths. There is at least one.
std::string paths_in_words(const std::set<std::string_view>& paths) {
  std::uint32_t hash = 0;
  for (const char letter : fmt::format("{}", fmt::join(paths, " ")))
    hash = hash * 31 + static_cast<unsigned char>(letter);
  return fmt::format("{} from {} to {} ({:08x})", paths.size(), *paths.begin(), *paths.rbegin(), hash);
}

/// `state`, with one number for each moment of a frozen parameter that has only that number, as before its first
/// update.
optim::State with_short_moments(optim::State state) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kRestoring);
  const auto shortened = [](const Tensor& x) {
    if (x.size() < 2) return x;
    const Tensor first = reshape(x, {x.size()})[0];
    return all(x == first).item<bool>() ? first : x;
  };
  for (const Stage& stage : content.stages) {
    for (std::size_t member = 0; member < stage.leaves.size(); ++member) {
      Tree& moment = Optimiser::moments(state)[stage.first_moment + member];
      if (content.slots[stage.leaves[member]].is_frozen) moment = tree_map(shortened, moment);
    }
  }
  return state;
}

optim::State with_tensors(const optim::State& like, const Tree& stored) {
  const auto is_tensor_of_state = [](const std::string& path) {
    return path != "frozen" && !is_within(path, "scheduled") && !is_within(path, "covers");
  };
  const auto take = [number_count = Optimiser::numbers(like).size()](const NamedLeaves& named, std::size_t leaf,
                                                                     const Tensor& given) {
    const Tensor& own = named.leaves[leaf];
    if (leaf >= number_count && given.rank() == 0 && own.dtype() == given.dtype())
      return broadcast_to(given.to(own.device()), own.shape());
    // A device without float64 keeps its numbers in float32.
    const bool is_number =
        (leaf < number_count || own.rank() == 0) && is_floating(own.dtype()) && is_floating(given.dtype());
    if (own.shape() != given.shape() || (own.dtype() != given.dtype() && !is_number))
      fail("the file has {}, and not {}", given.spec(), own.spec());
    return given.to(own.dtype()).to(own.device());
  };
  return map_named("the optimiser's state, here and in the file", take, like,
                   merge(split_off_team(like).first, partition(stored, is_tensor_of_state).first));
}

}  // namespace

std::string Arrangement::weft_file_note() const {
  if (content_ == nullptr) return "";
  std::vector<std::string> rules;
  for (const Stage& stage : stored_stages(*content_)) {
    std::string& words = rules.emplace_back(type_name(stage.rule->type));
    if (const auto& options = stage.rule->options; options && !options->bytes().empty()) {
      words += fmt::format(", options {:02x}", fmt::join(std::as_bytes(std::span(options->bytes())), ""));
    }
    for (std::size_t index = 0; index < stage.schedules.size(); ++index) words += schedules_in_words(stage, index);
    std::set<std::string_view> covered;
    for (const std::size_t leaf : stage.leaves) covered.insert(content_->model.paths[leaf]);
    if (std::cmp_less(covered.size(), std::ranges::count(content_->slots, true, &Slot::is_parameter)) &&
        !covered.empty())
      words += " for " + paths_in_words(covered);
  }
  std::set<std::string_view> frozen;
  for (std::size_t leaf = 0; leaf < content_->slots.size(); ++leaf) {
    if (content_->slots[leaf].is_parameter && content_->slots[leaf].is_frozen)
      frozen.insert(content_->model.paths[leaf]);
  }
  if (!frozen.empty()) rules.push_back("frozen: " + paths_in_words(frozen));
  return fmt::format("{}", fmt::join(rules, "; "));
}

Tree settings_in(const Tree& stored) {
  const auto is_setting = [](const std::string& path) {
    return path == "frozen" || is_within(path, "scheduled") ||
           std::string_view(path).substr(path.find('.') + 1).starts_with("hyperparameters.");
  };
  return to_device(partition(stored, is_setting).first, Device::cpu());
}

Tree optimiser_settings(const optim::State& state) {
  Tree settings = settings_in(stored_state(state));
  settings.set("rules", Tree(Optimiser::arrangement(state).weft_file_note()));
  return settings;
}

std::string settings_difference(const Tree& before, const Tree& now) {
  for (const auto& [path, leaf] : merge(before, now).leaves()) {
    const std::string_view name = std::string_view(path).substr(path.rfind('.') + 1);
    if (!before.contains(path) || !now.contains(path)) {
      if (is_within(path, "scheduled")) return fmt::format("only one has a schedule for {}", name);
      continue;  // other rules, which `restored_state` reports
    }
    const std::vector<double> first = before.at(path).to_vector<double>();
    const std::vector<double> second = leaf.to_vector<double>();
    for (std::size_t row = 0; first.size() == second.size() && row < first.size(); ++row) {
      const double a = first[row];
      const double b = second[row];
      if (a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 1e-6 * std::abs(a)) continue;
      return path == "frozen" ? "other parameters are frozen" : fmt::format("{} was {}, and is {}", name, a, b);
    }
  }
  return "";
}

Tree stored_state(const optim::State& state) {
  const Arrangement::Content& content = Optimiser::arrangement(state).content(kRestoring);
  const PerLeaf per_leaf(content.model);
  Tree stored = split_off_team(with_short_moments(state)).second;
  stored.set("rules", Tree(rule_names(content)));
  Flags is_frozen;
  for (const Slot& slot : content.slots) is_frozen.push_back(slot.is_frozen);
  stored.set("frozen", per_leaf.stored(is_frozen));
  for (const Stage& stage : stored_stages(content)) {
    stored.set("covers." + stage.label, per_leaf.stored(covered_by(stage)));
    for (std::size_t index = 0; index < stage.schedules.size(); ++index) {
      if (std::ranges::count(stage.schedules[index], nullptr) == std::ssize(stage.rows)) continue;
      stored.set(schedule_path(stage, index),
                 per_leaf.stored(scheduled_values(stage, index, Optimiser::numbers(state))));
    }
  }
  return stored;
}

optim::State restored_state(const optim::State& like, const Tree& stored) {
  Arrangement::Content content = Optimiser::arrangement(like).content(kRestoring);
  if (stored.value("rules") != Tree::Value(rule_names(content))) {
    fail("its optimiser is {}, but this one is {}", to_string(stored["rules"]), rule_names(content));
  }
  const PerLeaf per_leaf(content.model);
  const Flags is_frozen = per_leaf.restored<bool>(stored.at("frozen"));
  for (std::size_t leaf = 0; leaf < is_frozen.size(); ++leaf) content.slots[leaf].is_frozen = is_frozen[leaf];
  for (const Stage& stage : stored_stages(content)) {
    if (per_leaf.restored<bool>(stored.at("covers." + stage.label)) == covered_by(stage)) continue;
    fail("there, rule {} of {} has other parameters than here", stage.label, rule_names(content));
  }

  optim::State state = with_tensors(like, stored);
  for (Stage& stage : stored_stages(content)) {
    for (std::size_t index = 0; index < stage.schedules.size(); ++index) {
      const std::string path = schedule_path(stage, index);
      const std::vector<double> now = scheduled_values(stage, index, Optimiser::numbers(state));
      const auto then =
          stored.contains(path) ? per_leaf.restored<double>(stored.at(path)) : std::vector<double>(now.size(), NAN);
      for (std::size_t leaf = 0; leaf < now.size(); ++leaf) {
        if (std::isnan(then[leaf])) {
          stage.schedules[index][leaf] = nullptr;
        } else if (!(std::abs(now[leaf] - then[leaf]) <= 1e-9 * std::abs(then[leaf]) + 1e-15)) {
          fail(
              "there, {} follows a schedule for \"{}\" that gives {}, and here {}. A file cannot hold a schedule, so "
              "set the same one before you restore",
              stage.rule->names[index], content.model.paths[leaf], then[leaf],
              std::isnan(now[leaf]) ? "none" : fmt::format("one that gives {}", now[leaf]));
        }
      }
    }
  }
  Optimiser::arrangement(state).set_content(std::move(content));
  return state;
}

}  // namespace weft::detail
