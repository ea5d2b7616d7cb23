#pragma once

// A Plan as a straight line of launches. A small kernel costs little more than its launch, so those that do not
// depend on each other share one: each takes a range of its blocks. A step then takes as many launches as its longest
// chain of dependencies.

#include "backend/backend.hpp"
#include "backend/gpu/dialect.hpp"
#include "backend/gpu/work.hpp"

namespace weft::detail::gpu {

/// A call of a generated kernel, in blocks of `kThreads`.
struct KernelLaunch {
  std::string name{};
  std::vector<Location> buffers{};
  std::vector<std::int64_t> numbers{};
  std::int64_t blocks = 0;
};

using Launch = std::variant<KernelLaunch, LibraryProduct>;

/// The slots that follow the arena's.
enum ExtraSlot : std::uint8_t { kPartialsSlot = 1, kProductSlot, kFlagSlot, kReportSlot };

struct Launches {
  /// Every kernel, to be compiled at once after the dialect's prelude.
  std::string source;
  /// Up to the last that can fail.
  std::vector<Launch> checking;
  std::vector<Launch> rest;
  Scratch scratch;
};

Launches make_launches(const Plan& plan, Effort effort, const Dialect& dialect, std::int64_t units);

}  // namespace weft::detail::gpu
