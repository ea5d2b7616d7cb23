#pragma once

#include "core/lifetime.hpp"

namespace weft::detail {

/// A value that threads read and replace. A reader gets a snapshot, which it uses with no lock held.
template <class T>
class SharedValue {
 public:
  std::shared_ptr<const T> get() const {
    const auto lock = lock_briefly(this);
    return value_;
  }

  /// Calls `change` on a copy, which then becomes the value. If another thread came first, it starts again.
  void update(const auto& change) {
    while (true) {
      const std::shared_ptr<const T> before = get();
      const auto after = std::make_shared<T>(*before);
      change(*after);
      const auto lock = lock_briefly(this);
      if (value_ != before) continue;
      value_ = after;
      return;
    }
  }

 private:
  std::shared_ptr<const T> value_ = std::make_shared<const T>();
};

}  // namespace weft::detail
