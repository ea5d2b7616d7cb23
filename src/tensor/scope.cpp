#include "tensor/scope.hpp"

#include <algorithm>
#include <utility>
#include "core/lifetime.hpp"

namespace weft::detail {

namespace {
thread_local bool tape_is_paused = false;
}  // namespace

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> counter = 1;
  return counter.fetch_add(1, std::memory_order_relaxed);
}

const std::shared_ptr<Scope>& Scope::tape() {
  return immortal([] { return std::make_shared<Scope>(Kind::tape); });
}

bool Scope::tape_is_open() { return !tape_is_paused; }

TapePause::TapePause(bool pauses) : was_paused_(std::exchange(tape_is_paused, pauses)) {}

TapePause::~TapePause() { tape_is_paused = was_paused_; }

ScopeSet::ScopeSet(const std::shared_ptr<Scope>& scope) : list_(std::make_shared<List>(1, scope)) {}

bool ScopeSet::contains(const Scope& scope) const {
  return !empty() && std::ranges::any_of(*list_, [&](const auto& member) { return member.get() == &scope; });
}

bool ScopeSet::any_open() const { return !empty() && std::ranges::any_of(*list_, &Scope::is_open); }

bool ScopeSet::any_open(Scope::Kind kind) const {
  return !empty() &&
         std::ranges::any_of(*list_, [&](const auto& scope) { return scope->kind() == kind && scope->is_open(); });
}

bool ScopeSet::any_closed_trace() const {
  const auto is_closed_trace = [](const auto& scope) {
    return scope->kind() == Scope::Kind::trace && !scope->is_open();
  };
  return !empty() && std::ranges::any_of(*list_, is_closed_trace);
}

bool ScopeSet::any_trace_before(std::uint64_t serial) const {
  const auto is_older = [&](const auto& scope) {
    return scope->kind() == Scope::Kind::trace && scope->serial() < serial;
  };
  return !empty() && std::ranges::any_of(*list_, is_older);
}

void ScopeSet::add_open(const ScopeSet& other) {
  if (other.empty() || other.list_ == list_) return;
  if (empty() && std::ranges::all_of(*other.list_, &Scope::is_open)) {
    list_ = other.list_;
    return;
  }
  for (const auto& scope : *other.list_) {
    if (!scope->is_open() || contains(*scope)) continue;
    auto longer = empty() ? std::make_shared<List>() : std::make_shared<List>(*list_);
    longer->push_back(scope);
    list_ = std::move(longer);
  }
}

}  // namespace weft::detail
