#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft::detail {

/// Greater than every serial so far.
std::uint64_t next_serial();

/// One call of a transform. Operations on what descends from its inputs are recorded while it is open.
class Scope {
 public:
  enum class Kind : std::uint8_t { derivative, trace, tape };

  explicit Scope(Kind kind) : kind_(kind) {}

  /// The one scope of all tape-style variables. It is open wherever no TapePause is in force.
  static const std::shared_ptr<Scope>& tape();

  Kind kind() const { return kind_; }
  std::uint64_t serial() const { return serial_; }
  bool is_open() const { return kind_ == Kind::tape ? tape_is_open() : open_.load(std::memory_order_relaxed); }
  void close() { open_.store(false, std::memory_order_relaxed); }

 private:
  static bool tape_is_open();

  Kind kind_;
  std::uint64_t serial_ = next_serial();
  std::atomic<bool> open_ = true;
};

/// Closes the tape's scope for this thread while it lives, if `pauses`.
class TapePause {
 public:
  explicit TapePause(bool pauses);
  TapePause(const TapePause&) = delete;
  TapePause& operator=(const TapePause&) = delete;
  ~TapePause();

 private:
  bool was_paused_;
};

/// The scopes that a node descends from. The list is immutable and shared between nodes. A new one is made only when
/// different sets are merged.
class ScopeSet {
 public:
  ScopeSet() = default;
  explicit ScopeSet(const std::shared_ptr<Scope>& scope);

  bool empty() const { return list_ == nullptr; }
  bool contains(const Scope& scope) const;
  bool any_open() const;
  bool any_open(Scope::Kind kind) const;
  bool any_closed_trace() const;
  bool any_trace_before(std::uint64_t serial) const;

  /// Adds those of `other` that are still open.
  void add_open(const ScopeSet& other);

 private:
  using List = std::vector<std::shared_ptr<Scope>>;

  std::shared_ptr<const List> list_;
};

}  // namespace weft::detail
