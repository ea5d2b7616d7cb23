#include "codegen/nest/loop.hpp"

#include <algorithm>
#include <set>

#include "codegen/nest/nest.hpp"
#include "codegen/nest/operations.hpp"
#include "codegen/nest/product.hpp"

namespace weft::detail {

namespace {

using std::int64_t;

/// Whether a Region is worth a line per element, so that its values can stay in registers.
bool is_tiny(const Region& region) {
  const bool only_copies =
      std::ranges::all_of(region.steps, [](const Step& step) { return step.operands.empty() || step.op == Op::copy; });
  return region.axes == 0 && region.boxes.empty() && std::ranges::none_of(region.steps, is_total) &&
         (region.domain.elements() == 1 ||
          region.domain.elements() * (only_copies ? 1 : 2 * std::ssize(region.steps)) <= 64);
}

/// The slots that are touched otherwise than one element at a time, at fixed offsets.
std::set<int> slots_in_memory(const Plan& body) {
  std::set<int> slots;
  for (const Kernel& kernel : body.kernels) {
    const auto* region = std::get_if<Region>(&kernel);
    const bool is_written_out = region != nullptr && is_tiny(*region);
    for_each_access(kernel, [&](const Access& access, bool) {
      if (!is_written_out) slots.insert(access.slot);
    });
    if (!is_written_out) continue;
    for (const Step& step : region->steps) {
      if (step.op == Op::gather) slots.insert(step.access.slot);
    }
    for (const Store& store : region->stores) {
      if (store.index >= 0) slots.insert(store.access.slot);
    }
  }
  return slots;
}

class LoopWriter {
 public:
  LoopWriter(Memory& outer, const PlanLoop& loop, int vector_bytes, int64_t& scratch_bytes)
      : outer_(outer),
        builder_(outer.builder()),
        loop_(loop),
        vector_bytes_(vector_bytes),
        scratch_bytes_(scratch_bytes),
        memory_(
            builder_, [this](int slot) { return locate(slot); },
            [&loop](int slot) { return slot >= 0 && !loop.arguments[slot].is_written; }) {}

  LineId run() {
    const std::set<int> in_memory = slots_in_memory(*loop_.body);
    if (!in_memory.contains(loop_.body->arena_slot())) memory_.promote(loop_.body->arena_slot());
    for (int slot = 0; slot < loop_.body->update_count; ++slot) {
      if (!in_memory.contains(slot)) promote_carry(slot);
    }
    const LineId bound = add_bound();
    const LineId steps = builder_.add_variable(builder_.add_bits(CodeType::i64, 1, 0));
    CodeBuilder::Loop loop{builder_.add_word(0), bound, 1, {}, loop_.length != 1};
    for (const Carried& element : carried_) loop.carries.push_back(element.variable);
    loop.carries.push_back(steps);

    builder_.add_loop(loop, [&](LineId counter) {
      const auto from_end = [&] {
        return builder_.add(Opcode::subtract, builder_.add(Opcode::add, bound, builder_.add_word(-1)), counter);
      };
      position_ = loop_.reverse ? from_end() : counter;
      if (loop_.limit == Limit::condition) add_exit();
      for (const Kernel& kernel : loop_.body->kernels) add_kernel(kernel);
      std::vector<LineId> next;
      for (const auto& [place, slot, offset, variable] : carried_) {
        const LineId value = memory_.promoted(slot).at(offset);
        next.push_back(place.dtype == DType::boolean ? mask_for(builder_, value, builder_[variable].type) : value);
      }
      next.push_back(builder_.add(Opcode::add, steps, builder_.add_bits(CodeType::i64, 1, 1)));
      return next;
    });
    for (const Carried& element : carried_) outer_.store(element.place, element.variable);
    return steps;
  }

 private:
  /// One element of a carry that lives in a register.
  struct Carried {
    VectorPlace place;  // outside the loop
    int slot;
    int64_t offset;
    LineId variable;
  };

  /// The elements of a promoted slot are known by their offsets alone.
  Address locate(int slot) {
    if (slot < 0) return outer_.locate(slot);
    if (memory_.is_promoted(slot)) return {};
    const PlanLoop::Argument& argument = loop_.arguments[slot];
    Address address = outer_.locate(argument.access.slot);
    address.offset += argument.access.offset;
    if (argument.step != 0) address.terms.push_back({position_, argument.step});
    return address;
  }

  void promote_carry(int slot) {
    const PlanLoop::Argument& argument = loop_.arguments[slot];
    const int64_t size = size_of(argument.dtype);
    if (argument.bytes > 64 * size || argument.bytes == 0 || !can_generate(Op::copy, argument.dtype, argument.dtype))
      return;
    const VectorPlace whole{argument.access.slot, locate(slot), argument.dtype, 1, size};
    const LineId version = memory_.new_version();
    memory_.promote(slot);
    for (int element = 0; element * size < argument.bytes; ++element) {
      const LineId variable = builder_.add_variable(outer_.load(whole.lane(element), version));
      memory_.promoted(slot)[element * size] = variable;
      carried_.push_back({whole.lane(element), slot, element * size, variable});
    }
  }

  LineId add_bound() {
    if (loop_.limit == Limit::length) return builder_.add_word(loop_.length);
    if (loop_.limit == Limit::condition) return builder_.add_word(std::numeric_limits<int64_t>::max());
    VectorPlace count{loop_.count.slot, outer_.locate(loop_.count.slot), DType::i64};
    count.address.offset += loop_.count.offset;
    return builder_.add_as(Opcode::convert, CodeType::word, outer_.load(count, memory_.new_version()));
  }

  /// After a check has failed, the condition may never become false.
  void add_exit() {
    const LineId version = memory_.new_version();
    const LineId holds = mask_for(builder_, memory_.load({0, locate(0), DType::boolean}, version), CodeType::i64);
    const LineId check = memory_.load({Memory::kFailureSlot, locate(Memory::kFailureSlot), DType::i64}, version);
    const LineId is_sound = builder_.add_comparison(Opcode::less, check, builder_.add_bits(CodeType::i64, 1, 0));
    const LineId goes_on = builder_.add(Opcode::bit_and, holds, is_sound);
    builder_.add_effect({Opcode::leave_unless, CodeType::none, {goes_on, -1, -1}, 0, 1, CodeType::mask64});
  }

  void add_kernel(const Kernel& kernel) {
    if (const auto* region = std::get_if<Region>(&kernel)) {
      add_region(memory_, normalised(*region), {.vector_bytes = vector_bytes_, .is_written_out = is_tiny(*region)},
                 scratch_bytes_);
    } else if (const auto* product = std::get_if<Product>(&kernel)) {
      add_product(memory_, *product, vector_bytes_, scratch_bytes_);
    } else {
      add_plan_loop(memory_, std::get<PlanLoop>(kernel), vector_bytes_, scratch_bytes_);
    }
  }

  Memory& outer_;
  CodeBuilder& builder_;
  const PlanLoop& loop_;
  int vector_bytes_;
  int64_t& scratch_bytes_;
  Memory memory_;
  std::vector<Carried> carried_;
  LineId position_ = -1;
};

}  // namespace

bool outgrows_cache(const PlanLoop& loop) {
  int64_t bytes = 0;
  for (const PlanLoop::Argument& argument : loop.arguments) bytes += argument.step != 0 ? argument.bytes : 0;
  return bytes * loop.length > 4 << 20;
}

bool is_brief(const Kernel& kernel, int vector_bytes) {
  if (const auto* product = std::get_if<Product>(&kernel))
    return suits_generation(*product, vector_bytes) && product->epilogue.domain.elements() <= 1024;
  const auto* region = std::get_if<Region>(&kernel);
  return region != nullptr && region->domain.elements() <= 1024 && can_generate(*region) &&
         longest_float32_sum(normalised(*region), vector_bytes) <= kLongestFloat32Sum;
}

bool suits_generation(const PlanLoop& loop, int vector_bytes) {
  const auto suits = [&](const Kernel& kernel) {
    if (const auto* inner = std::get_if<PlanLoop>(&kernel)) return suits_generation(*inner, vector_bytes);
    return is_brief(kernel, vector_bytes) && !(std::holds_alternative<Product>(kernel) && outgrows_cache(loop));
  };
  return !loop.is_parallel && std::ranges::all_of(loop.body->kernels, suits);
}

LineId add_plan_loop(Memory& memory, const PlanLoop& loop, int vector_bytes, int64_t& scratch_bytes) {
  return LoopWriter(memory, loop, vector_bytes, scratch_bytes).run();
}

}  // namespace weft::detail
