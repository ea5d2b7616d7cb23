#pragma once

// The host program may call Weft from a static or thread-local destructor, and may fork while another thread is inside
// Weft. Global state is built from these helpers, which are safe in both cases.

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace weft::detail {

/// A singleton that the lambda `make` creates at its first use, and that is never destroyed. A function-local static
/// would hold a lock during its initialisation, on which a child of `fork` could wait for ever. Here, threads that race
/// each create a value, and all but one discard theirs.
template <class Make>
auto& immortal(Make make) {
  using T = decltype(make());
  static constinit std::atomic<T*> shared = nullptr;
  T* value = shared.load(std::memory_order_acquire);
  if (value == nullptr) {
    std::unique_ptr<T> fresh(new T(make()));
    if (shared.compare_exchange_strong(value, fresh.get())) value = fresh.release();
  }
  return *value;
}

/// A thread-local `T`. Null once it has been destroyed at the thread's exit.
template <class T>
T* thread_own() {
  struct Slot {
    T* value;
    bool has_ended;
  };
  thread_local constinit Slot slot{};
  struct Owner {
    ~Owner() { delete std::exchange(slot, {nullptr, true}).value; }
  };
  if (slot.value == nullptr && !slot.has_ended) {
    thread_local const Owner kOwner;
    slot.value = new T();
  }
  return slot.value;
}

/// Locks `object`, and makes `fork` wait until it is unlocked. Objects share a few mutexes, so the holder must be
/// brief, take no other lock, and run none of the user's code, not even a destructor.
std::unique_lock<std::mutex> lock_briefly(const void* object);

}  // namespace weft::detail
