#pragma once

// Kernels as a straight line of launches. A small kernel costs little more than its launch, so those that do not
// depend on each other share one: each takes a range of its blocks. A step then takes as many launches as its longest
// chain of dependencies.

#include "backend/gpu/generator/dialect.hpp"
#include "backend/gpu/source.hpp"
#include "backend/gpu/work.hpp"

namespace weft::detail::gpu {

/// A call of a generated kernel, in blocks of `kThreads`.
struct KernelLaunch {
  std::string name{};
  std::vector<Location> buffers{};
  std::vector<std::int64_t> numbers{};
  std::int64_t blocks = 0;
};

using Launch = std::variant<KernelLaunch, LibraryCall>;

/// Work that can run at the same time.
using Level = std::vector<Work>;

/// Makes launches, and collects the source of their kernels.
class LaunchBuilder {
 public:
  LaunchBuilder(const Dialect& dialect, bool literal_sizes, std::int64_t units);

  void add(Level& level, std::vector<Launch>& launches);
  Source source() && { return std::move(source_); }

 private:
  KernelLaunch join(std::span<Routine> routines);

  const Dialect& dialect_;
  bool literal_sizes_;
  std::int64_t units_;
  Source source_;
};

}  // namespace weft::detail::gpu
