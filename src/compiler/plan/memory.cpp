#include "compiler/plan/memory.hpp"

#include <algorithm>
#include <set>

#include "compiler/plan/arena.hpp"

namespace weft::detail {

namespace {

/// Who has touched a slot since it was last written.
struct History {
  int writer = -1;
  std::vector<int> readers;

  void add_to(std::vector<int>& waits, bool for_writing) const {
    if (writer >= 0) waits.push_back(writer);
    if (for_writing) waits.insert(waits.end(), readers.begin(), readers.end());
  }
};

class MemoryPlanner {
 public:
  MemoryPlanner(const std::vector<std::int64_t>& temporaries, const Target& target, Plan& plan)
      : target_(target), plan_(plan), slots_(plan.arena_slot() + 1) {
    for (const std::int64_t bytes : temporaries) {
      // Streams that lie a whole number of pages apart compete for the same sets of the caches.
      const std::int64_t stagger = bytes % 4096 == 0 ? 5 * target.alignment : 0;
      slots_.push_back({.bytes = round_up(bytes, target.alignment) + stagger});
      if (target.most_own_bytes > 0) plan.own_bytes.push_back(bytes <= target.most_own_bytes ? bytes : 0);
    }
  }

  void run() {
    const int count = static_cast<int>(plan_.kernels.size());
    for (int index = 0; index < count; ++index) {
      for_each_access(plan_.kernels[index], [&](const Access& access, bool) { slots_[access.slot].last_use = index; });
    }
    for (int index = 0; index < count; ++index) place(index);
    plan_.arena_bytes = arena_.size();
  }

 private:
  struct Slot {
    std::int64_t bytes = 0;  // only of a temporary
    std::int64_t offset = -1;
    int last_use = -1;
    History history{};
  };

  void place(int index) {
    std::vector<int> waits;
    std::vector<int> dying;
    for_each_access(plan_.kernels[index], [&](Access& access, bool is_write) {
      Slot& slot = slots_[access.slot];
      if (target_.concurrent_kernels) {
        slot.history.add_to(waits, is_write);
        if (is_write) slot.history = {index, {}};
        if (!is_write) slot.history.readers.push_back(index);
      }
      const int temporary = access.slot - plan_.arena_slot() - 1;
      if (temporary < 0 || (!plan_.own_bytes.empty() && plan_.own_bytes[temporary] > 0)) return;
      if (slot.offset < 0) allocate(access.slot, waits);
      if (slot.last_use == index) dying.push_back(access.slot);
      access.slot = plan_.arena_slot();
      access.offset += slot.offset;
    });
    for (const int dead : std::set<int>(dying.begin(), dying.end())) {
      if (is_shared(slots_[dead])) arena_.free(slots_[dead].offset, slots_[dead].bytes);
    }
    if (target_.concurrent_kernels) {
      std::set<int> distinct(waits.begin(), waits.end());
      distinct.erase(index);
      plan_.dependencies.emplace_back(distinct.begin(), distinct.end());
    }
  }

  /// Sharing memory orders kernels that could otherwise overlap, which small temporaries are not worth.
  bool is_shared(const Slot& slot) const { return !target_.concurrent_kernels || slot.bytes >= (1 << 20); }

  void allocate(int number, std::vector<int>& waits) {
    Slot& slot = slots_[number];
    slot.offset = is_shared(slot) ? arena_.allocate(slot.bytes) : arena_.grow(slot.bytes, false);
    if (!target_.concurrent_kernels || !is_shared(slot)) return;
    std::erase_if(tenants_, [&](int earlier) {
      const Slot& other = slots_[earlier];
      if (other.offset < slot.offset + slot.bytes && slot.offset < other.offset + other.bytes) {
        other.history.add_to(waits, true);
      }
      return other.offset >= slot.offset && other.offset + other.bytes <= slot.offset + slot.bytes;
    });
    tenants_.push_back(number);
  }

  const Target& target_;
  Plan& plan_;
  std::vector<Slot> slots_;
  std::vector<int> tenants_;  // shared temporaries, alive or dead, that a later one has not wholly replaced
  Arena arena_;
};

}  // namespace

void plan_memory(const std::vector<std::int64_t>& temporaries, const Target& target, Plan& plan) {
  MemoryPlanner(temporaries, target, plan).run();
}

}  // namespace weft::detail
