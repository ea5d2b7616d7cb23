#include "tensor/watch.hpp"

#include "backend/eager.hpp"
#include "tensor/node.hpp"

namespace weft::detail {

/// Shared by one Tensor object and the Readings that have it.
struct Mark {
  std::atomic<int> holders = 1;
  std::atomic<bool> has_changed = false;
};

constinit std::atomic<int> tensor_observers = 0;

namespace {

thread_local Watch* innermost_watch = nullptr;
thread_local CopyCount* innermost_count = nullptr;

void release(Mark* mark) {
  if (--mark->holders == 0) delete mark;
}

}  // namespace

void Readings::ReleaseMark::operator()(Mark* mark) const { release(mark); }

void Readings::settle() {
  std::erase_if(marks_, [](const auto& mark) { return mark->has_changed.load(); });
  if (makes_view_) snapshots_.clear();
  is_settled_ = true;
}

bool Readings::has_changed_tensor() const {
  return std::ranges::any_of(marks_, [](const auto& mark) { return mark->has_changed.load(); });
}

const char* Readings::change() const {
  // These two come first, since the memory of a view may have gone with its Tensor.
  if (makes_view_) return "the function makes a view, whose memory may differ at each call";
  if (has_changed_tensor()) return "a Tensor that the function captured was assigned to";
  const auto is_intact = [](const Snapshot& snapshot) { return same_elements(snapshot.view, snapshot.values); };
  return std::ranges::all_of(snapshots_, is_intact) ? nullptr : "the memory of a view that the function read changed";
}

Watch::Watch(Readings& readings) : readings_(readings), outer_(std::exchange(innermost_watch, this)) {
  ++tensor_observers;
}

Watch::~Watch() {
  --tensor_observers;
  innermost_watch = outer_;
}

bool Watch::is_active() { return innermost_watch != nullptr; }

void Watch::note_tensor(std::atomic<Mark*>& mark) {
  if (innermost_watch == nullptr) return;
  Mark* own = mark;
  if (own == nullptr) {
    auto fresh = std::make_unique<Mark>();
    if (mark.compare_exchange_strong(own, fresh.get())) own = fresh.release();
  }
  for (Watch* watch = innermost_watch; watch != nullptr && watch->seen_.insert(own).second; watch = watch->outer_) {
    ++own->holders;
    watch->readings_.marks_.emplace_back(own);
    if (watch->seen_.size() >= watch->next_purge_) watch->purge();
  }
}

void Watch::purge() {
  if (!readings_.is_settled_) {
    std::erase_if(readings_.marks_, [&](const auto& mark) { return mark->has_changed && seen_.erase(mark.get()) > 0; });
  }
  next_purge_ = 2 * seen_.size() + kFirstPurge;
}

void Watch::note_elements(const Array& view) {
  std::optional<Array> values;
  for (Watch* watch = innermost_watch; watch != nullptr; watch = watch->outer_) {
    std::vector<Readings::Snapshot>& snapshots = watch->readings_.snapshots_;
    const auto is_same = [&](const Readings::Snapshot& known) { return is_same_memory(known.view, view); };
    if (watch->readings_.makes_view_ || std::ranges::any_of(snapshots, is_same)) continue;
    if (!values) values = copy_of(view);
    snapshots.push_back({view, *values});
  }
}

void Watch::note_new_view() {
  for (Watch* watch = innermost_watch; watch != nullptr; watch = watch->outer_) watch->readings_.makes_view_ = true;
}

CopyCount::CopyCount() : outer_(std::exchange(innermost_count, this)) { ++tensor_observers; }

CopyCount::~CopyCount() {
  --tensor_observers;
  innermost_count = outer_;
}

}  // namespace weft::detail

namespace weft {

void Tensor::report_read(bool is_copied) const noexcept {
  if (is_copied && node_ != nullptr && detail::innermost_count != nullptr) ++detail::innermost_count->copies;
  if (node_ == nullptr || node_->has_data()) detail::Watch::note_tensor(mark_);
}

void Tensor::report_change() noexcept {
  detail::Mark* mark = mark_.exchange(nullptr);
  mark->has_changed = true;
  detail::release(mark);
}

}  // namespace weft
