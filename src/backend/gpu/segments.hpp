#pragma once

// A Plan as the host drives it. A loop of a known, moderate length is written out among the launches. Any other loop,
// and a host function, is a segment of its own, between which the host may wait for the device.

#include "backend/gpu/driver.hpp"

namespace weft::detail::gpu {

/// The slots that follow the arena's, in a Plan and in each body.
enum ExtraSlot : std::uint8_t { kPartialsSlot = 1, kProductSlot, kFlagSlot, kReportSlot };

struct Segment;

struct LoopSegment {
  PlanLoop repeat;
  std::vector<Segment> body;
};

struct Segment {
  std::variant<std::vector<Launch>, LoopSegment, HostCall> work;
};

struct Segments {
  Source source;
  /// Up to the last that can fail.
  std::vector<Segment> checking;
  std::vector<Segment> rest;
  Scratch scratch;
};

Segments make_segments(const Plan& plan, Effort effort, const DeviceFacts& device);

/// Where a slot of a loop's body is, among those around the loop, in the step at `position`.
Location outer_location(const PlanLoop& repeat, int outer_arena, int slot, std::int64_t position);

}  // namespace weft::detail::gpu
