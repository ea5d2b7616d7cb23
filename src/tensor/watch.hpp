#pragma once

// A trace holds the values that its function read from outside its arguments. A Watch finds out what those are, so that
// a later call can tell whether they are still the same.

#include <unordered_set>
#include <vector>

#include "core/array.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// What a function read: the Tensor objects, and the host's memory.
class Readings {
 public:
  /// Forgets the objects that are gone already, such as the function's locals. Call it once those have been destroyed.
  void settle();
  bool is_settled() const { return is_settled_; }

  /// Whether an object has been assigned to, moved from or destroyed since `settle`.
  bool has_changed_tensor() const;
  /// Why the function might now read something else, or null if it would not.
  const char* change() const;

 private:
  friend class Watch;

  struct ReleaseMark {
    void operator()(Mark* mark) const;
  };
  struct Snapshot {
    Array view;
    Array values;
  };

  std::vector<std::unique_ptr<Mark, ReleaseMark>> marks_;
  std::vector<Snapshot> snapshots_;
  bool makes_view_ = false;
  bool is_settled_ = false;
};

/// Notes what this thread reads while it lives. Watches nest, and the outer ones see all that the inner ones do.
class Watch {
 public:
  explicit Watch(Readings& readings);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  static bool is_active();

  /// `mark` is that of a Tensor object.
  static void note_tensor(std::atomic<Mark*>& mark);
  /// The elements of a view are about to be read.
  static void note_elements(const Array& view);
  /// Memory that is first seen inside the function may be elsewhere, or gone, at the next call.
  static void note_new_view();

 private:
  static constexpr std::size_t kFirstPurge = 1024;

  /// Forgets the objects that are gone. Most are the function's temporaries, which would otherwise pile up.
  void purge();

  Readings& readings_;
  Watch* outer_;
  std::unordered_set<const Mark*> seen_;
  std::size_t next_purge_ = kFirstPurge;
};

}  // namespace weft::detail
