#include <map>

#include "backend/gpu/dispatcher.hpp"
#include "backend/gpu/memory_pool.hpp"
#include "backend/gpu/routines.hpp"
#include "weft/core/error.hpp"

namespace weft::detail::gpu {

namespace {

Address address_of(Binding binding) { return {binding.buffer->data, binding.offset}; }

class GpuBackend final : public Backend {
 public:
  GpuBackend(Device device, std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)), pool_(device, *driver_), flag_(pool_.allocate(sizeof(std::int32_t))) {
    clear_flag();
  }

  std::string description() const override { return driver_->facts().name; }

  Target target(Effort /*effort*/) const override {
    const Dialect& dialect = driver_->facts().dialect;
    const bool stays = driver_->facts().stays_on_device;
    // A few arguments are left for the flag, the report and partial sums.
    const auto accesses =
        static_cast<int>(std::min<std::int64_t>(dialect.parameter_bytes / dialect.buffer_bytes - 4, 124));
    return {.fuses_after_any_axes = true,
            .max_accesses = accesses,
            .concurrent_kernels = true,
            .alignment = 256,
            .multiplies_halves = true,
            .resident_groups = stays ? 2 * driver_->facts().units : 0,
            .expands_routines = stays,
            .lower_routine = stays ? lower_routine : nullptr};
  }

  bool has_float64() const override { return driver_->facts().has_float64; }

  std::unique_ptr<Runner> prepare(const Plan& plan, Effort effort) override {
    return std::make_unique<GpuRunner>(*this, plan, effort);
  }

  std::shared_ptr<Buffer> allocate(std::int64_t bytes) override {
    refuse_inherited_gpu();
    return pool_.allocate(bytes);
  }
  void upload(const std::byte* source, Binding destination, std::int64_t bytes) override {
    if (bytes > 0) driver_->upload(source, address_of(destination), bytes);
  }
  void download(Binding source, std::byte* destination, std::int64_t bytes) override {
    if (bytes > 0) driver_->download(address_of(source), destination, bytes);
  }
  void synchronize() override { driver_->synchronize(); }

  bool has_collective() const override { return driver_->facts().has_collective; }
  std::unique_ptr<Collective> connect(const Ranks& ranks) override { return driver_->connect(ranks); }

  MemoryStats memory_stats() override {
    const std::scoped_lock lock(running_);
    return pool_.stats(workspace_.get());
  }
  void reset_peak_memory() override { pool_.reset_peak(); }
  void trim_memory() override {
    const std::scoped_lock lock(running_);
    workspace_ = nullptr;
    pool_.trim();
  }

 private:
  class GpuRunner final : public Runner {
   public:
    GpuRunner(GpuBackend& backend, const Plan& plan, Effort effort) : backend_(backend), constants_(plan.constants) {
      Driver& driver = *backend.driver_;
      Segments segments = make_segments(plan, effort, driver.facts());
      partials_offset_ = plan.arena_bytes;
      product_offset_ = partials_offset_ + segments.scratch.partials_bytes;
      workspace_bytes_ = product_offset_ + segments.scratch.product_bytes;
      const std::shared_ptr<Module> module =
          plan.kernels.empty() ? nullptr : backend.module_for(segments.source, effort);
      checking_ = Dispatcher(driver, module, std::move(segments.checking), effort);
      rest_ = Dispatcher(driver, module, std::move(segments.rest), effort);
    }

    Failure run(std::span<const Binding> bindings, KernelTime* times) const override {
      refuse_inherited_gpu();
      if (times == nullptr) return enqueue(bindings);
      Failure failure;
      backend_.synchronize();
      times->add([&] {
        failure = enqueue(bindings);
        backend_.synchronize();
      });
      return failure;
    }

   private:
    Failure enqueue(std::span<const Binding> bindings) const {
      const std::scoped_lock lock(backend_.running_);
      Driver& driver = *backend_.driver_;
      const std::shared_ptr<Buffer> workspace = backend_.workspace(workspace_bytes_);
      std::vector<Address> slots;
      slots.reserve(bindings.size() + constants_.size() + 1 + kReportSlot);
      for (const Binding& binding : bindings) slots.push_back(address_of(binding));
      for (const Array& constant : constants_) slots.push_back({constant.buffer->data});
      slots.insert(slots.end(), {{workspace->data},
                                 {workspace->data, partials_offset_},
                                 {workspace->data, product_offset_},
                                 {backend_.flag_->data},
                                 driver.report_address()});

      // The rest is queued before the checks' outcome is known, so that the device never waits for the host.
      if (!checking_.empty()) {
        checking_.enqueue(slots);
        driver.request_report();
      }
      try {
        rest_.enqueue(slots);
      } catch (const Error&) {
        await_checks();
        throw;
      }
      return await_checks();
    }

    Failure await_checks() const {
      if (checking_.empty()) return {};
      const auto [check, value] = backend_.driver_->take_report();
      if (check != 0) backend_.clear_flag();
      return {check - 1, value};
    }

    GpuBackend& backend_;
    std::vector<Array> constants_;
    std::int64_t partials_offset_ = 0;
    std::int64_t product_offset_ = 0;
    std::int64_t workspace_bytes_ = 0;
    Dispatcher checking_;
    Dispatcher rest_;
  };

  /// A single op's source does not depend on its sizes, so there are few, and they are kept.
  std::shared_ptr<Module> module_for(const Source& source, Effort effort) {
    if (effort == Effort::replayed) return driver_->build(source);
    const std::scoped_lock lock(building_);
    std::shared_ptr<Module>& module = single_ops_[source.kernel_names()];
    if (module == nullptr) module = driver_->build(source);
    return module;
  }

  /// Plans run one after the other, so they share their temporaries' memory, unless a host function starts one.
  std::shared_ptr<Buffer> workspace(std::int64_t bytes) {
    if (workspace_.use_count() != 1 || workspace_->bytes < bytes) {
      workspace_ = nullptr;
      workspace_ = pool_.allocate(bytes);
    }
    return workspace_;
  }

  void clear_flag() {
    constexpr std::array<std::byte, sizeof(std::int32_t)> kZero{};
    driver_->upload(kZero.data(), {flag_->data}, kZero.size());
  }

  std::unique_ptr<Driver> driver_;
  MemoryPool pool_;
  std::shared_ptr<Buffer> flag_;

  std::mutex building_;
  std::map<std::vector<std::string>, std::shared_ptr<Module>> single_ops_;

  std::recursive_mutex running_;
  std::shared_ptr<Buffer> workspace_;
};

}  // namespace

Backend* make_backend(Device device, std::unique_ptr<Driver> driver) {
  return new GpuBackend(device, std::move(driver));
}

}  // namespace weft::detail::gpu
