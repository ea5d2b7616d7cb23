#pragma once

// A Plan as the host drives it. A loop of a known, moderate length is written out among the launches. Any other loop,
// and a host function, is a stage of its own, between which the host may wait for the device.

#include "backend/gpu/driver.hpp"

namespace weft::detail::gpu {

/// The slots that follow the arena's, in a Plan and in each body.
enum ExtraSlot : std::uint8_t { kPartialsSlot = 1, kProductSlot, kFlagSlot, kReportSlot };

struct Stage;

struct LoopStage {
  Repeat repeat;
  std::vector<Stage> body;
};

struct Stage {
  std::variant<std::vector<Launch>, LoopStage, HostCall> work;
};

struct Stages {
  /// Every kernel, to be compiled at once after the dialect's prelude.
  std::string source;
  /// Up to the last that can fail.
  std::vector<Stage> checking;
  std::vector<Stage> rest;
  Scratch scratch;
};

Stages make_stages(const Plan& plan, Effort effort, const DeviceFacts& device);

/// Where a slot of a loop's body is, among those around the loop, in the step at `position`.
Location outer_location(const Repeat& repeat, int outer_arena, int slot, std::int64_t position);

}  // namespace weft::detail::gpu
