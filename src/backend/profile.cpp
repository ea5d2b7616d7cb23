#include "weft/backend/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "backend/recorder.hpp"

namespace weft {

namespace detail {

namespace {

thread_local Recorder* current_recorder = nullptr;

}  // namespace

Recorder::Recorder() : outer_(std::exchange(current_recorder, this)) { ++living_; }

Recorder::~Recorder() {
  --living_;
  current_recorder = outer_;
}

Recorder* Recorder::on_this_thread() { return current_recorder; }

std::span<KernelTime> Recorder::times_for(const KernelTable& table) {
  const auto known = std::ranges::find_if(functions_, [&](const auto& function) { return function.first == table; });
  return known != functions_.end() ? known->second : functions_.emplace_back(table, table->size()).second;
}

std::vector<KernelProfile> Recorder::totals() const {
  std::vector<KernelProfile> rows;
  for (const auto& [table, times] : functions_) {
    for (std::size_t index = 0; index < times.size(); ++index) {
      const KernelProfile& once = (*table)[index];
      const auto [calls, seconds] = times[index];
      const auto count = static_cast<double>(calls);
      rows.push_back({once.name, once.depth, calls, seconds, once.flops * count, once.bytes * count});
    }
  }
  // A loop whose length is not fixed has done what its kernels did.
  for (auto loop = rows.rbegin(); loop != rows.rend(); ++loop) {
    if (loop->name != "loop") continue;
    for (auto inner = loop.base(); inner != rows.end() && inner->depth > loop->depth; ++inner) {
      if (inner->depth > loop->depth + 1) continue;
      loop->flops += inner->flops;
      loop->bytes += inner->bytes;
    }
  }
  return rows;
}

}  // namespace detail

Profile profile(const std::function<void()>& work) {
  detail::Recorder recorder;
  detail::KernelTime whole;
  whole.add(work);
  return {recorder.totals(), whole.seconds};
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  constexpr std::string_view kHeadings = " share      calls    us/call   GFLOP/s    KB/call      GB/s  kernel\n";
  out << kHeadings;
  double outside = profile.seconds;
  for (const KernelProfile& kernel : profile.kernels) {
    if (kernel.depth == 0) outside -= kernel.seconds;
    if (kernel.calls == 0) continue;
    // A kernel inside a generated loop is counted, but has no time of its own.
    if (kernel.seconds == 0) {
      out << fmt::format("{:6} {:10} {:41}  {:{}}{}\n", "", kernel.calls, "", "", 2 * kernel.depth, kernel.name);
      continue;
    }
    const auto calls = static_cast<double>(kernel.calls);
    out << fmt::format("{:5.1f}% {:10} {:10.2f} {:9.1f} {:10.1f} {:9.1f}  {:{}}{}\n",
                       100 * kernel.seconds / profile.seconds, kernel.calls, 1e6 * kernel.seconds / calls,
                       1e-9 * kernel.flops / kernel.seconds, 1e-3 * kernel.bytes / calls,
                       1e-9 * kernel.bytes / kernel.seconds, "", 2 * kernel.depth, kernel.name);
  }
  return out << fmt::format("{:5.1f}% of {:.3f} ms is outside the kernels\n", 100 * outside / profile.seconds,
                            1e3 * profile.seconds);
}

}  // namespace weft
