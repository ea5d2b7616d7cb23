#pragma once

#include "backend/gpu/driver.hpp"
#include "backend/gpu/segments.hpp"

namespace weft::detail::gpu {

/// Segments, ready to be queued. Only a loop without a fixed length, and a host function, wait for the device.
class Dispatcher {
 public:
  Dispatcher() = default;
  Dispatcher(Driver& driver, const std::shared_ptr<Module>& module, std::vector<Segment> segments, Effort effort);

  /// The slots end with the extra ones.
  void enqueue(std::span<const Address> slots) const;
  bool empty() const { return steps_.empty(); }

 private:
  std::vector<std::function<void(std::span<const Address>)>> steps_;
};

}  // namespace weft::detail::gpu
