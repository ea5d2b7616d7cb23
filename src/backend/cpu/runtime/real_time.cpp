#include "backend/cpu/runtime/real_time.hpp"

#include <algorithm>

#include "backend/cpu/runtime/cpu_backend.hpp"
#include "core/sharing.hpp"

namespace weft::detail::cpu {

namespace {

constexpr std::int64_t kCacheLine = 64;

std::vector<bool> fixed_slots_of(const Plan& plan, int count) {
  std::vector<bool> chosen(plan.arena_slot() + 1);
  std::fill_n(chosen.begin() + plan.update_count, count, true);
  return chosen;
}

}  // namespace

std::shared_ptr<Buffer> allocate_touched(std::int64_t bytes) {
  // A buffer of one line or less would share it with other threads' memory.
  std::shared_ptr<Buffer> buffer = allocate_host(std::max(bytes, 2 * kCacheLine));
  std::fill_n(buffer->data, buffer->bytes, std::byte{});
  return buffer;
}

RealTimePlan::RealTimePlan(const Program& program, int update_count, int fixed_count)
    : RealTimePlan(compile(program, {.update_count = update_count}, backend().target(Effort::replayed)), fixed_count) {}

RealTimePlan::RealTimePlan(const Plan& plan, int fixed_count)
    : update_count_(plan.update_count),
      end_of_fixed_(plan.update_count + fixed_count),
      list_(plan, vector_kernels(), fixed_slots_of(plan, fixed_count)),
      constants_(plan.constants),
      summary_(plan, backend().target(Effort::replayed), Effort::replayed),
      checked_after_(plan.update_count > 0 ? plan.checked_after : 0),
      first_constant_slot_(plan.first_constant_slot()),
      slot_bytes_(slot_table_bytes(plan)),
      arena_bytes_(plan.arena_bytes) {}

RealTimePlan::Packed RealTimePlan::pack(std::span<const Array> fixed) const {
  std::vector<std::intptr_t> slots(update_count_);
  for (const Array& array : fixed) slots.push_back(reinterpret_cast<std::intptr_t>(array.data()));
  const std::shared_ptr<Buffer> scratch = allocate_host(list_.scratch_bytes);
  RunMemory memory{.slots = slots.data(), .scratch = scratch->data};
  Packed packed;
  if (list_.prepared_bytes < kLeastSharedBytes) {
    memory.prepared = packed.buffers.emplace_back(allocate_touched(list_.prepared_bytes))->data;
    list_.prepare(memory);
    return packed;
  }
  for (std::size_t kernel = 0; kernel < list_.size(); ++kernel) {
    const std::int64_t offset = list_.prepared_offsets[kernel];
    const std::shared_ptr<Buffer> own = allocate_touched(list_.prepared_offsets[kernel + 1] - offset);
    memory.prepared = own->data - offset;
    if (list_.prepared_offsets[kernel + 1] > offset) list_.prepare(memory, kernel);
    packed.by_kernel.push_back(packed.buffers.emplace_back(shared_by_content(own))->data - offset);
  }
  return packed;
}

RealTimePlan::Context::Context(const RealTimePlan& plan)
    : plan_(plan),
      buffer_(allocate_touched(kCacheLine + plan.slot_bytes_ + plan.arena_bytes_ + plan.list_.shared_bytes +
                               plan.list_.scratch_bytes)),
      failure_(new(buffer_->data) Failure()),
      slots_(reinterpret_cast<std::intptr_t*>(buffer_->data + kCacheLine) + 1) {
  std::byte* arena = buffer_->data + kCacheLine + plan.slot_bytes_;
  slots_[Origin::kFailure] = reinterpret_cast<std::intptr_t>(failure_);
  std::intptr_t* next = slots_ + plan.first_constant_slot_;
  for (const Array& constant : plan.constants_) *next++ = reinterpret_cast<std::intptr_t>(constant.buffer->data);
  *next = reinterpret_cast<std::intptr_t>(arena);
  std::byte* shared = arena + plan.arena_bytes_;
  memory_ = {.slots = slots_, .scratch = shared + plan.list_.shared_bytes, .shared = shared};
}

void RealTimePlan::Context::bind_fixed(std::span<const Array> fixed, const Packed& packed) noexcept {
  std::ranges::transform(fixed, slots_ + plan_.update_count_,
                         [](const Array& x) { return reinterpret_cast<std::intptr_t>(x.data()); });
  memory_.prepared = packed.buffers[0]->data;
  memory_.prepared_by_kernel = packed.by_kernel.empty() ? nullptr : packed.by_kernel.data();
}

}  // namespace weft::detail::cpu
