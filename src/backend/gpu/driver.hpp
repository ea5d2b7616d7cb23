#pragma once

// What CUDA and OpenCL each provide. A Driver has one queue, and everything happens in the order that it was queued.

#include "backend/backend.hpp"
#include "backend/gpu/launches.hpp"

namespace weft::detail::gpu {

/// A place in device memory. `base` came from Driver::allocate, and need not be a pointer.
struct Address {
  std::byte* base = nullptr;
  std::int64_t offset = 0;

  bool operator==(const Address&) const = default;
};

inline Address address_of(Location location, std::span<const Address> slots) {
  return {slots[location.slot].base, slots[location.slot].offset + location.offset};
}

/// Compiled kernels.
class Module {
 public:
  virtual ~Module() = default;
};

/// Launches that can be queued again and again, by one thread at a time.
class Sequence {
 public:
  virtual ~Sequence() = default;
  virtual void enqueue(std::span<const Address> slots) = 0;
};

struct DeviceFacts {
  std::string name;
  Dialect dialect;
  std::int64_t units;
  Libraries libraries{};
  bool has_float64 = true;
  std::int64_t largest_allocation = std::numeric_limits<std::int64_t>::max();
  /// Whether loops and small simulations become one kernel, and routines become kernels.
  bool stays_on_device = true;
  bool has_collective = false;
  Device device = Device::cpu();
};

class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceFacts& facts() const = 0;

  /// Null if the device has no room.
  virtual std::byte* allocate(std::int64_t bytes) = 0;
  virtual void free(std::byte* base) = 0;
  virtual void upload(const std::byte* source, Address destination, std::int64_t bytes) = 0;
  virtual void download(Address source, std::byte* destination, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;

  virtual std::shared_ptr<Module> build(const Source& source) = 0;
  virtual std::unique_ptr<Sequence> prepare(std::shared_ptr<Module> module, std::vector<Launch> launches,
                                            Effort effort) = 0;

  virtual std::unique_ptr<Collective> connect(const Ranks& /*ranks*/) { return nullptr; }

  /// Two int64, zero at first, that kernels write and the host can read without stopping the queue.
  using Report = std::array<std::int64_t, 2>;
  virtual Address report_address() const = 0;
  virtual void request_report() = 0;
  /// Waits only for what was queued before the request. The report is zero again for what is queued next.
  virtual Report take_report() = 0;
};

/// The back end, which is never destroyed.
Backend* make_backend(Device device, std::unique_ptr<Driver> driver);

}  // namespace weft::detail::gpu
