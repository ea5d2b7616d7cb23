#pragma once

#include <algorithm>
#include <list>
#include <memory>

#include "backend/compiled.hpp"
#include "weft/transform/jit.hpp"

namespace weft::detail {

/// The compiled forms of one function, most recently used first. It is bounded, and not thread-safe.
template <class Entry>
class PlanCache {
 public:
  /// Null if no entry matches.
  template <class Matches>
  const std::shared_ptr<Entry>* find(Matches matches) {
    const auto found = std::ranges::find_if(entries_, [&](const auto& entry) { return matches(*entry); });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &entries_.front();
  }

  const std::shared_ptr<Entry>& insert(std::shared_ptr<Entry> entry) {
    entries_.push_front(std::move(entry));
    if (entries_.size() > kCapacity) entries_.pop_back();
    stats.cached = entries_.size();
    return entries_.front();
  }

  void clear() {
    entries_.clear();
    stats.cached = 0;
  }

  const Entry* last_used() const { return entries_.empty() ? nullptr : entries_.front().get(); }

  void count(const Compiled& compiled) {
    stats.kernels = compiled.kernel_count();
    stats.arena_bytes = compiled.arena_bytes();
  }

  JitStats stats;

 private:
  static constexpr std::size_t kCapacity = 64;

  std::list<std::shared_ptr<Entry>> entries_;
};

/// The values of `x` as a compiled function takes them: contiguous, and on `device`. Only if that needs a copy is it
/// made, in `copies`.
const Array* as_input(const Tensor& x, Device device, std::list<Array>& copies);

}  // namespace weft::detail
