#include "backend/gpu/launches.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"

namespace weft::detail::gpu {

namespace {
constexpr std::size_t kMostTogether = 16;
}  // namespace

LaunchBuilder::LaunchBuilder(const Dialect& dialect, bool literal_sizes, std::int64_t units)
    : dialect_(dialect), literal_sizes_(literal_sizes), units_(units) {}

void LaunchBuilder::add(Level& level, std::vector<Launch>& launches) {
  std::vector<Routine> together;
  std::int64_t bytes = 0;
  const auto flush = [&] {
    if (!together.empty()) launches.emplace_back(join(together));
    together.clear();
    bytes = 0;
  };
  for (Work& work : level) {
    Routine* routine = std::get_if<Routine>(&work);
    if (routine == nullptr) {
      launches.emplace_back(std::get<LibraryCall>(work));
    } else if (!literal_sizes_ || routine->blocks > 8 * units_ ||
               (routine->shared_bytes > 0 && !dialect_.joins_barriers)) {
      // One that fills the device would lose by having another routine's registers set aside for it.
      launches.emplace_back(join({routine, 1}));
    } else {
      const std::int64_t own = std::ssize(routine->buffers) * dialect_.buffer_bytes;
      if (bytes + own > dialect_.parameter_bytes || together.size() == kMostTogether) flush();
      bytes += own;
      together.push_back(std::move(*routine));
    }
  }
  flush();
}

KernelLaunch LaunchBuilder::join(std::span<Routine> routines) {
  KernelLaunch launch;
  std::string parameters;
  std::string calls;
  std::set<std::string> called;
  std::int64_t shared_bytes = 16;
  for (Routine& routine : routines) {
    if (&routine != &routines.back()) calls += fmt::format("if (BLOCK < {}) ", launch.blocks + routine.blocks);
    calls +=
        fmt::format("{}(BLOCK - {}, shared", *called.insert(source_.add_routine(routine.text)).first, launch.blocks);
    for (const Location& buffer : routine.buffers) {
      parameters += fmt::format(", BUFFER(b{})", launch.buffers.size());
      calls += fmt::format(", PASS(b{})", launch.buffers.size());
      launch.buffers.push_back(buffer);
    }
    for (const std::int64_t number : routine.numbers) {
      parameters += fmt::format(", i64 n{}", launch.numbers.size());
      calls += fmt::format(", n{}", launch.numbers.size());
      launch.numbers.push_back(number);
    }
    calls += &routine != &routines.back() ? ");\nelse " : ");\n";
    launch.blocks += routine.blocks;
    shared_bytes = std::max(shared_bytes, routine.shared_bytes);
  }
  if (launch.blocks > std::numeric_limits<std::int32_t>::max()) {
    fail("An operation needs {} blocks of GPU threads, and a launch can have only 2^31 - 1.", launch.blocks);
  }
  launch.name = source_.add_kernel(
      fmt::format("({}) {{\nSHARED_MEMORY(shared, {});\nENTER;\n{}}}\n", parameters.substr(2), shared_bytes, calls),
      std::move(called));
  return launch;
}

}  // namespace weft::detail::gpu
