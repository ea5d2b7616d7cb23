#pragma once

// A value that writers replace and readers take without a lock, by hazard pointers. Each Reader shows the version that
// it holds, and a writer frees those that none shows. So an idle Reader keeps one old version alive, and no more.

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "core/lifetime.hpp"

namespace weft::detail {

template <class T>
class Versions {
  using Owned = std::vector<std::unique_ptr<const T>>;

 public:
  void publish(T value) {
    auto version = std::make_unique<const T>(std::move(value));
    Owned unused;  // which is freed after the lock
    const auto lock = lock_briefly(this);
    latest_ = kept_.emplace_back(std::move(version)).get();
    unused = take_unused();
  }

  /// For one thread at a time. Making and destroying it take a lock.
  class Reader {
   public:
    explicit Reader(Versions& versions) : versions_(versions) {
      const auto lock = lock_briefly(&versions_);
      versions_.readers_.push_back(this);
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
      Owned unused;
      const auto lock = lock_briefly(&versions_);
      std::erase(versions_.readers_, this);
      unused = versions_.take_unused();
    }

    /// Moves on to the latest version, and returns it. Null if it holds that already.
    const T* take_newer() noexcept {
      const T* latest = versions_.latest_;
      if (latest == held_.load(std::memory_order_relaxed)) return nullptr;
      // A version is safe only if it was still the latest after this Reader showed it.
      while (true) {
        held_ = latest;
        const T* now = versions_.latest_;
        if (now == latest) return latest;
        latest = now;
      }
    }

   private:
    friend Versions;

    Versions& versions_;
    std::atomic<const T*> held_ = nullptr;
  };

 private:
  Owned take_unused() {
    Owned unused;
    for (std::unique_ptr<const T>& version : kept_) {
      const auto holds_it = [&](const Reader* reader) { return reader->held_ == version.get(); };
      if (version.get() != latest_ && std::ranges::none_of(readers_, holds_it)) unused.push_back(std::move(version));
    }
    std::erase(kept_, nullptr);
    return unused;
  }

  std::atomic<const T*> latest_ = nullptr;
  Owned kept_;
  std::vector<const Reader*> readers_;
};

}  // namespace weft::detail
