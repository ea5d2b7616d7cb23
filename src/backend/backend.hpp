#pragma once

// What a kind of hardware must provide. Everything else, from single ops to training steps, arrives as a Plan.

#include <chrono>
#include <functional>
#include <span>

#include "compiler/compile.hpp"
#include "weft/backend/memory.hpp"

namespace weft::detail {

/// The memory behind a slot for one run.
struct Binding {
  const Buffer* buffer;
  std::int64_t offset;  // in bytes
};

struct KernelTime {
  std::int64_t calls = 0;
  double seconds = 0;

  void add(const auto& call) {
    const auto start = std::chrono::steady_clock::now();
    call();
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ++calls;
  }
};

/// A Plan, ready to run any number of times and from any thread.
class Runner {
 public:
  virtual ~Runner() = default;
  /// Takes the inputs and then the outputs. The work may only be queued when this returns, but its checks are done.
  /// Unless `times` is null, it has an entry for each row of the Plan's KernelTable.
  virtual Failure run(std::span<const Binding> bindings, KernelTime* times) const = 0;
};

/// Whether to spend time preparing a Plan so that it runs faster.
enum class Effort : std::uint8_t { single_op, replayed };

/// The processes of one job, as one of them sees them.
struct Ranks {
  int own;
  int count;
  /// Gives every rank the bytes of rank 0.
  std::function<void(std::span<std::byte>)> broadcast;
};

/// Joins a device of each rank, so that data passes between them without the host.
class Collective {
 public:
  virtual ~Collective() = default;
  /// Gives every rank the sum over all. The arrays are contiguous, and float32 or float64.
  virtual void sum(const Array& source, const Array& destination) = 0;
};

/// One device. Its work happens in the order that it was asked for. Errors are thrown, and leave it usable.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string description() const = 0;
  virtual Target target(Effort effort) const = 0;
  virtual bool has_float64() const { return true; }
  virtual std::unique_ptr<Runner> prepare(const Plan& plan, Effort effort) = 0;

  virtual std::shared_ptr<Buffer> allocate(std::int64_t bytes) = 0;
  /// `source` may be reused as soon as this returns.
  virtual void upload(const std::byte* source, Binding destination, std::int64_t bytes) = 0;
  virtual void download(Binding source, std::byte* destination, std::int64_t bytes) = 0;
  virtual void synchronize() = 0;

  virtual bool has_collective() const { return false; }
  /// All ranks call this together, and only if all have a collective.
  virtual std::unique_ptr<Collective> connect(const Ranks& /*ranks*/) { return nullptr; }

  virtual MemoryStats memory_stats() = 0;
  virtual void reset_peak_memory() = 0;
  virtual void trim_memory() = 0;
};

/// Loads a GPU's component at first use. Throws if the device cannot be used. Back ends are never destroyed.
Backend& backend_for(Device device);

/// Whether this process was forked from one that had asked for a GPU. It must then leave the drivers alone.
bool is_child_of_gpu_user();
void refuse_inherited_gpu();

/// For the numbers that Weft keeps beside a model, such as hyperparameters: float64, unless the device has none.
inline DType widest_float(Device device) {
  return device.is_cpu() || backend_for(device).has_float64() ? DType::f64 : DType::f32;
}

/// The one function that a GPU component exports, as `weft_open_device`. Its first parameter must never change.
using OpenDevice = Backend*(const char* library_version, int index);

inline Binding binding_of(const Array& array) {
  return {array.buffer.get(), array.layout.offset * size_of(array.spec.dtype)};
}

}  // namespace weft::detail
