#include "backend/gpu/dispatcher.hpp"

namespace weft::detail::gpu {

namespace {

using Slots = std::span<const Address>;

int arena_slot(Slots slots) { return static_cast<int>(slots.size()) - 1 - kReportSlot; }

template <class T>
T read(Driver& driver, Address address) {
  T value{};
  driver.download(address, reinterpret_cast<std::byte*>(&value), sizeof(T));
  return value;
}

bool has_failed(Driver& driver, Slots slots) {
  return read<std::int32_t>(driver, slots[arena_slot(slots) + kFlagSlot]) != 0;
}

void run_loop(Driver& driver, const PlanLoop& repeat, const Dispatcher& body, Slots outer) {
  const std::int64_t steps =
      repeat.limit == Limit::count
          ? read<std::int64_t>(driver, address_of({repeat.count.slot, repeat.count.offset}, outer))
          : repeat.length;
  std::vector<Address> slots(repeat.body->arena_slot() + 1 + kReportSlot);
  for (std::int64_t step = 0; repeat.limit == Limit::condition || step < steps; ++step) {
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      const Location location =
          outer_location(repeat, arena_slot(outer), slot, repeat.reverse ? steps - 1 - step : step);
      slots[slot] = location.slot < 0 ? Address() : address_of(location, outer);
    }
    if (repeat.limit == Limit::condition && (!read<bool>(driver, slots[0]) || has_failed(driver, outer))) return;
    body.enqueue(slots);
  }
}

void call_on_device_memory(Device device, const HostCall& call, Slots slots) {
  const auto arrays_of = [&](const std::vector<HostCall::Argument>& arguments) {
    std::vector<Array> arrays;
    for (const auto& [spec, access] : arguments) {
      const Address address = bytes_of(spec) > 0 ? address_of({access.slot, access.offset}, slots) : Address();
      const auto buffer = std::make_shared<Buffer>();
      buffer->data = address.base;
      buffer->bytes = address.offset + bytes_of(spec);
      arrays.push_back({{spec.shape, spec.dtype, device},
                        {contiguous_strides(spec.shape), address.offset / size_of(spec.dtype)},
                        buffer});
    }
    return arrays;
  };
  call.definition->function(arrays_of(call.operands), arrays_of(call.results));
}

void call_host(Driver& driver, const HostCall& call, Slots slots) {
  if (has_failed(driver, slots)) return;
  if (call.definition->takes_device_memory) return call_on_device_memory(driver.facts().device, call, slots);
  const auto address = [&](const Access& access) { return address_of({access.slot, access.offset}, slots); };
  std::vector<Array> operands;
  for (const auto& [spec, access] : call.operands) {
    const Array& array = operands.emplace_back(Array::on_host(spec.shape, spec.dtype));
    if (array.bytes() > 0) driver.download(address(access), array.data(), array.bytes());
  }
  std::vector<Array> results;
  for (const auto& [spec, access] : call.results) results.push_back(Array::on_host(spec.shape, spec.dtype));
  call.definition->function(operands, results);
  for (std::size_t index = 0; index < results.size(); ++index) {
    const Array& array = results[index];
    if (array.bytes() > 0) driver.upload(array.data(), address(call.results[index].access), array.bytes());
  }
}

}  // namespace

Dispatcher::Dispatcher(Driver& driver, const std::shared_ptr<Module>& module, std::vector<Segment> segments,
                       Effort effort) {
  for (Segment& segment : segments) {
    if (auto* loop = std::get_if<LoopSegment>(&segment.work)) {
      const Dispatcher body(driver, module, std::move(loop->body), effort);
      steps_.emplace_back(
          [&driver, repeat = loop->repeat, body](Slots slots) { run_loop(driver, repeat, body, slots); });
    } else if (auto* call = std::get_if<HostCall>(&segment.work)) {
      steps_.emplace_back([&driver, call = *call](Slots slots) { call_host(driver, call, slots); });
    } else {
      const std::shared_ptr<Sequence> sequence = driver.prepare(module, std::move(std::get<0>(segment.work)), effort);
      steps_.emplace_back([sequence](Slots slots) { sequence->enqueue(slots); });
    }
  }
}

void Dispatcher::enqueue(Slots slots) const {
  for (const auto& step : steps_) step(slots);
}

}  // namespace weft::detail::gpu
