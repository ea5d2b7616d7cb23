#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace weft::detail {

/// A copy of some machine code, in pages that are never writable and executable at once.
class ExecutableMemory {
 public:
  /// Whether the system lets this process make such pages.
  static bool is_allowed();

  explicit ExecutableMemory(std::span<const std::byte> code);
  ExecutableMemory(const ExecutableMemory&) = delete;
  ExecutableMemory& operator=(const ExecutableMemory&) = delete;
  ~ExecutableMemory();

  const std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  std::size_t bytes_;
};

/// Whether `WEFT_PERF_MAP=1` asks to name generated functions for `perf`.
bool wants_perf_map();
/// Adds a line to /tmp/perf-PID.map, where `perf` looks for such names.
void add_to_perf_map(const std::byte* code, std::size_t bytes, std::string_view name);

}  // namespace weft::detail
