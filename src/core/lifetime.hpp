#pragma once

// Weft is a guest in its host's process. The host may call it from a static or thread-local destructor, and may fork
// while another thread is inside it. Shared state is built from these pieces, which survive both.

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

namespace weft::detail {

/// The one value of the lambda `make`, which is made at its first use and never destroyed. A function's static would
/// hold a lock meanwhile, which a child of `fork` could wait on for ever. Here, threads that race each make a value,
/// and all but one drop theirs.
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

/// The calling thread's own `T`. Null once the ending thread has destroyed it.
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
