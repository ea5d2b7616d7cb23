// Packs start from costly steps, and grow along their operands and their users for as long as those are alike too.
// What has grown is kept only if it saves more than it costs to move values into and out of the lanes.

#include "codegen/nest/packs.hpp"

#include <algorithm>
#include <map>

#include "codegen/element.hpp"
#include "codegen/nest/operations.hpp"

namespace weft::detail {

namespace {

using Pack = std::vector<int>;

/// In the time of one addition.
int cost_of(Op op) {
  if (op == Op::divide || op == Op::sqrt) return 8;
  return has_formula(op) && op >= Op::floor ? 20 : 1;
}

class PackFinder {
 public:
  explicit PackFinder(const Region& region) : steps_(region.steps), users_(steps_.size()) {
    packs_.pack_of.assign(steps_.size(), -1);
    std::map<std::vector<int>, int> kinds;
    for (int index = 0; index < std::ssize(steps_); ++index) {
      const Step& step = steps_[index];
      std::vector<int> key{step.operands.empty() ? -1 : static_cast<int>(step.op), static_cast<int>(step.dtype),
                           step.attributes.has<NoAttributes>() ? 0 : 1};
      for (const int operand : step.operands) {
        key.push_back(kind_[operand]);
        users_[operand].push_back(index);
      }
      kind_.push_back(kinds.try_emplace(std::move(key), kinds.size()).first->second);
    }
    for (const Store& store : region.stores) users_[store.step].push_back(-1);
  }

  Packs run(int most_lanes) {
    std::map<int, Pack> costly;  // by kind
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (cost_of(steps_[index].op) > 1 && is_free(index)) costly[kind_[index]].push_back(index);
    }
    // Narrow packs go first, since they can grow into halves of wider ones.
    std::multimap<std::size_t, Pack> seeds;
    for (auto& [kind, alike] : costly) seeds.emplace(alike.size(), std::move(alike));
    for (auto& [size, alike] : seeds) {
      while (true) {
        std::erase_if(alike, [&](int step) { return !is_free(step); });
        if (alike.size() < 2) break;
        const auto end = alike.begin() + std::min<std::ptrdiff_t>(std::ssize(alike), most_lanes);
        grow_from({alike.begin(), end});
      }
    }
    return packs_.members.empty() ? Packs() : std::move(packs_);
  }

 private:
  bool is_free(int index) const {
    const Step& step = steps_[index];
    if (packs_.pack_of[index] >= 0 || kind_of(step.op) != OpKind::elementwise) return false;
    const DType operand = steps_[step.operands.back()].dtype;
    return !is_integer(operand) && !is_integer(step.dtype) && !needs_call(step.op);
  }

  void try_pack(const Pack& pack) {
    const auto fits = [&](int step) { return is_free(step) && std::ranges::count(pack, step) == 1; };
    if (!std::ranges::all_of(pack, fits)) return;
    for (const int step : pack) packs_.pack_of[step] = static_cast<int>(packs_.members.size());
    packs_.members.push_back(pack);
  }

  Pack operands_of(Pack pack, std::size_t side) const {
    for (int& step : pack) step = steps_[step].operands[side];
    return pack;
  }

  /// Packs `user`, which uses the first member, with a user of each other member.
  void pack_users(const Pack& pack, int user) {
    const auto side = std::ranges::find(steps_[user].operands, pack[0]) - steps_[user].operands.begin();
    Pack users;
    for (const int member : pack) {
      const auto found = std::ranges::find_if(users_[member], [&](int other) {
        return other >= 0 && kind_[other] == kind_[user] && is_free(other) && steps_[other].operands[side] == member;
      });
      if (found == users_[member].end()) return;
      users.push_back(*found);
    }
    try_pack(users);
  }

  /// What the packs from `first` on save.
  int gain_from(std::size_t first) const {
    int gain = 0;
    for (const Pack& pack : std::span(packs_.members).subspan(first)) {
      const int others = static_cast<int>(pack.size()) - 1;
      gain += others * cost_of(steps_[pack[0]].op);
      for (std::size_t side = 0; side < steps_[pack[0]].operands.size(); ++side) {
        const Pack operands = operands_of(pack, side);
        const int source = packs_.pack_of[operands[0]];
        if (std::ranges::count(operands, operands[0]) > others) {
          gain -= steps_[operands[0]].op == Op::fill ? 0 : 1;
        } else if (source < 0 || packs_.members[source] != operands) {
          gain -= others;
        }
      }
      const auto is_single = [&](int user) { return user < 0 || packs_.pack_of[user] < 0; };
      for (const int step : std::span(pack).subspan(1)) gain -= std::ranges::any_of(users_[step], is_single) ? 1 : 0;
    }
    return gain;
  }

  void grow_from(const Pack& seed) {
    constexpr std::size_t kMostGrowth = 256;  // which keeps the time linear, although growth may be undone
    const std::size_t first = packs_.members.size();
    try_pack(seed);
    const int gain_alone = gain_from(first);
    for (std::size_t next = first; next < std::min(packs_.members.size(), first + kMostGrowth); ++next) {
      const Pack pack = packs_.members[next];
      for (std::size_t side = 0; side < steps_[pack[0]].operands.size(); ++side) try_pack(operands_of(pack, side));
      if (users_[pack[0]].size() > 16) continue;
      for (const int user : users_[pack[0]]) {
        if (user >= 0 && is_free(user)) pack_users(pack, user);
      }
    }
    if (gain_from(first) >= gain_alone) return;
    for (; packs_.members.size() > first + 1; packs_.members.pop_back()) {
      for (const int step : packs_.members.back()) packs_.pack_of[step] = -1;
    }
  }

  const std::vector<Step>& steps_;
  /// Per step. Steps of one kind apply the same op to operands of the same kinds, so they are equally deep.
  std::vector<int> kind_;
  std::vector<std::vector<int>> users_;  // per step. A store counts as -1
  Packs packs_;
};

}  // namespace

Packs find_packs(const Region& region, int most_lanes) {
  const auto is_costly = [](const Step& step) { return cost_of(step.op) > 1; };
  if (region.domain.elements() > 1 || std::ranges::count_if(region.steps, is_costly) < 2) return {};
  return PackFinder(region).run(most_lanes);
}

}  // namespace weft::detail
