#include "backend/gpu/launches.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "backend/gpu/expression.hpp"
#include "core/fail.hpp"

namespace weft::detail::gpu {

namespace {

/// Work that can run at the same time.
using Level = std::vector<Work>;

class Packer {
 public:
  Packer(const Dialect& dialect, const CodeOptions& options) : dialect_(dialect), options_(options) {}

  std::string source{support_functions()};

  void add(Level& level, std::vector<Launch>& launches) {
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
        launches.emplace_back(std::get<LibraryProduct>(work));
      } else if (!options_.literal_sizes || routine->blocks > 8 * options_.units) {
        // It fills the device, and would lose by having another routine's registers set aside for it.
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

 private:
  static constexpr std::size_t kMostTogether = 16;

  /// The name of a function with this text, which is added to the source unless it is there.
  const std::string& define(std::string_view qualifier, std::string text) {
    const auto [entry, is_new] = names_.try_emplace(std::move(text), fmt::format("weft_{}", names_.size()));
    if (is_new) source += fmt::format("{} void {}{}", qualifier, entry->second, entry->first);
    return entry->second;
  }

  KernelLaunch join(std::span<Routine> routines) {
    KernelLaunch launch;
    std::string parameters;
    std::string calls;
    std::int64_t shared_bytes = 16;
    for (Routine& routine : routines) {
      if (&routine != &routines.back()) calls += fmt::format("if (BLOCK < {}) ", launch.blocks + routine.blocks);
      calls += fmt::format("{}(BLOCK - {}, shared", define("DEVICE", std::move(routine.text)), launch.blocks);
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
    launch.name = define("KERNEL", fmt::format("({}) {{\nSHARED_MEMORY(shared, {});\nENTER;\n{}}}\n",
                                               parameters.substr(2), shared_bytes, calls));
    return launch;
  }

  const Dialect& dialect_;
  const CodeOptions& options_;
  std::unordered_map<std::string, std::string> names_;
};

}  // namespace

Launches make_launches(const Plan& plan, Effort effort, const Dialect& dialect, std::int64_t units) {
  const int arena = plan.arena_slot();
  const CodeOptions options{effort == Effort::replayed, units, plan.checks.empty() ? 0 : plan.update_count,
                            arena + kFlagSlot, arena + kReportSlot};
  Scratch scratch{arena + kPartialsSlot, arena + kProductSlot};
  std::vector<Level> levels;
  std::vector<std::size_t> ends;  // per kernel: the first level that may use its results
  std::size_t checking_levels = 0;
  std::size_t library_end = 0;
  for (const Kernel& kernel : plan.kernels) {
    std::vector<Work> parts = work_for(kernel, options, scratch);
    const bool is_library = std::holds_alternative<LibraryProduct>(parts[0]);
    std::size_t level = std::max(checking_levels, is_library ? library_end : 0);
    for (const int earlier : plan.dependencies[ends.size()]) level = std::max(level, ends[earlier]);
    levels.resize(std::max(levels.size(), level + parts.size()));
    for (Work& part : parts) levels[level++].push_back(std::move(part));
    ends.push_back(level);
    if (is_library) library_end = level;
    if (std::ssize(ends) == plan.checked_after) checking_levels = levels.size();
  }

  Packer packer(dialect, options);
  Launches launches{{}, {}, {}, scratch};
  for (std::size_t level = 0; level < levels.size(); ++level) {
    packer.add(levels[level], level < checking_levels ? launches.checking : launches.rest);
  }
  launches.source = std::move(packer.source);
  return launches;
}

}  // namespace weft::detail::gpu
