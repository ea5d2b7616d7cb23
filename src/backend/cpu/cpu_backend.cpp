#include "backend/cpu/cpu_backend.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cpu/isa.hpp"
#include "backend/cpu/kernel.hpp"
#include "backend/cpu/parallel.hpp"
#include "weft/backend/threads.hpp"

namespace weft::detail::cpu {

namespace {

/// At least `bytes` of memory that all Plans run by this thread share, which keeps it small and in the cache.
std::byte* workspace(std::int64_t bytes) {
  thread_local std::shared_ptr<Buffer> memory;
  if (memory == nullptr || memory->bytes < bytes) {
    memory = nullptr;
    memory = allocate_host(std::max<std::int64_t>(bytes, 4096));
  }
  return memory->data;
}

class CpuRunner final : public Runner {
 public:
  explicit CpuRunner(const Plan& plan)
      : constants_(plan.constants),
        slot_bytes_(round_up((plan.arena_slot() + 2) * std::int64_t{sizeof(std::intptr_t)}, 64)),
        arena_bytes_(plan.arena_bytes),
        checked_after_(plan.checked_after),
        flush_denormals_(plan.flush_denormals) {
    for (const Kernel& kernel : plan.kernels) {
      kernels_.push_back(std::visit([](const auto& work) { return make_kernel(work, vector_kernels()); }, kernel));
      scratch_bytes_ = std::max(scratch_bytes_, kernels_.back()->scratch_bytes());
    }
  }

  Failure run(std::span<const Binding> bindings) const override {
    const int threads = num_threads();
    std::byte* memory = workspace(slot_bytes_ + arena_bytes_ + threads * scratch_bytes_);
    std::byte* arena = memory + slot_bytes_;
    Failure failure;

    auto* slots = reinterpret_cast<std::intptr_t*>(memory) + 1;
    std::intptr_t* next = slots + Origin::kFailure;
    const auto bind = [&](const void* address) { *next++ = reinterpret_cast<std::intptr_t>(address); };
    bind(&failure);
    for (const Binding& binding : bindings) bind(binding.buffer->data + binding.offset);
    for (const Array& constant : constants_) bind(constant.buffer->data);
    bind(arena);

    const FlushDenormals flush(flush_denormals_);
    const RunMemory run_memory{slots, arena + arena_bytes_, scratch_bytes_, threads};
    for (std::size_t index = 0; index < kernels_.size(); ++index) {
      if (index == checked_after_ && failure.check >= 0) break;
      kernels_[index]->run(run_memory);
    }
    return failure;
  }

 private:
  std::vector<std::unique_ptr<CpuKernel>> kernels_;
  std::vector<Array> constants_;
  std::int64_t slot_bytes_;
  std::int64_t arena_bytes_;
  std::int64_t scratch_bytes_ = 0;
  std::size_t checked_after_;
  bool flush_denormals_;
};

class CpuBackend final : public Backend {
 public:
  std::string description() const override { return instruction_set(); }
  Target target() const override { return {.max_fused_row = kMaxRow}; }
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
};

}  // namespace

Backend& backend() {
  static Backend& instance = *new CpuBackend();
  return instance;
}

}  // namespace weft::detail::cpu
