#include "backend/cpu/runtime/cpu_backend.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "backend/cpu/generated/code_pool.hpp"
#include "backend/cpu/runtime/isa.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "core/ledger.hpp"
#include "core/lifetime.hpp"
#include "platform/float_mode.hpp"
#include "weft/backend/threads.hpp"

namespace weft::detail::cpu {

namespace {

std::atomic<std::int64_t> all_workspaces_bytes = 0;

/// Counts as cached, and not as in use.
std::shared_ptr<Buffer> allocate_workspace(std::int64_t bytes) {
  const std::shared_ptr<Buffer> memory = allocate_host(bytes);
  host_totals();  // posts it, since other threads are about to subtract it
  all_workspaces_bytes += bytes;
  return {memory.get(), [memory](const Buffer*) { all_workspaces_bytes -= memory->bytes; }};
}

/// Memory that all Plans run by a thread share, which keeps it small and in the cache. A run takes it while it lasts,
/// since a host function may start another. Huge pages spread it evenly over the sets of the L2 cache.
class Workspace {
 public:
  explicit Workspace(std::int64_t bytes) : cache_(thread_own<ThreadCache>()) {
    if (cache_ != nullptr) memory_ = std::move(cache_->memory);
    if (memory_ != nullptr && memory_->bytes >= bytes) return;
    memory_ = nullptr;
    memory_ =
        allocate_workspace(bytes > kL2Bytes ? round_up(bytes, kHugePageBytes) : std::max<std::int64_t>(bytes, 4096));
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    if (cache_ != nullptr) cache_->memory = std::move(memory_);
  }

  std::byte* data() const { return memory_->data; }
  static void trim() {
    if (ThreadCache* cache = thread_own<ThreadCache>()) cache->memory = nullptr;
  }

 private:
  struct ThreadCache {
    std::shared_ptr<Buffer> memory;
  };

  ThreadCache* cache_;
  std::shared_ptr<Buffer> memory_;
};

class CpuRunner final : public Runner {
 public:
  explicit CpuRunner(const Plan& plan)
      : list_(plan, vector_kernels()),
        constants_(plan.constants),
        slot_bytes_(slot_table_bytes(plan)),
        arena_bytes_(plan.arena_bytes),
        checked_after_(plan.checked_after) {}

  Failure run(std::span<const Binding> bindings, KernelTime* times) const override {
    const int threads = num_threads();
    const Workspace workspace(slot_bytes_ + arena_bytes_ + list_.shared_bytes + threads * list_.scratch_bytes);
    std::byte* arena = workspace.data() + slot_bytes_;
    Failure failure;

    auto* slots = reinterpret_cast<std::intptr_t*>(workspace.data()) + 1;
    std::intptr_t* next = slots + Origin::kFailure;
    const auto bind = [&](const void* address) { *next++ = reinterpret_cast<std::intptr_t>(address); };
    bind(&failure);
    for (const Binding& binding : bindings) bind(binding.buffer->data + binding.offset);
    for (const Array& constant : constants_) bind(constant.buffer->data);
    bind(arena);

    std::byte* shared = arena + arena_bytes_;
    const FloatMode mode(FloatMode::WithoutTraps{});
    const RunMemory memory{slots, shared + list_.shared_bytes, list_.scratch_bytes, threads, shared, mode.previous(),
                           times};
    list_.run(memory, 0, checked_after_);
    if (failure.check < 0) list_.run(memory, checked_after_, list_.size());
    return failure;
  }

 private:
  KernelList list_;
  std::vector<Array> constants_;
  std::int64_t slot_bytes_;
  std::int64_t arena_bytes_;
  std::size_t checked_after_;
};

class CpuBackend final : public Backend {
 public:
  std::string description() const override { return instruction_set(); }
  Target target(Effort effort) const override {
    const int generated = effort == Effort::replayed ? generated_vector_bytes() : 0;
    return {.max_fused_row = kLongestRow,
            .fuses_after_convolution = true,
            .prefers_channels_last = generated > 0,
            .widens_weights = true,
            .block_bytes = kL2Bytes,
            .vector_bytes = vector_kernels().f32.lanes * size_of(DType::f32),
            .expands_routines = generated > 0,
            .generated_vector_bytes = generated};
  }
  std::unique_ptr<Runner> prepare(const Plan& plan, Effort /*effort*/) override {
    return std::make_unique<CpuRunner>(plan);
  }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes) override { return allocate_host(bytes); }
  void upload(const std::byte* source, Binding destination, std::int64_t bytes) override {
    std::memcpy(destination.buffer->data + destination.offset, source, bytes);
  }
  void download(Binding source, std::byte* destination, std::int64_t bytes) override {
    std::memcpy(destination, source.buffer->data + source.offset, bytes);
  }
  void synchronize() override {}

  MemoryStats memory_stats() override {
    const auto [bytes, peak, allocations] = host_totals();
    const std::int64_t cached = all_workspaces_bytes;
    return {std::max<std::int64_t>(bytes - cached, 0), cached, peak, allocations};
  }
  void reset_peak_memory() override { reset_host_peak(); }
  void trim_memory() override { Workspace::trim(); }
};

}  // namespace

Backend& backend() {
  return immortal([] { return CpuBackend(); });
}

}  // namespace weft::detail::cpu
