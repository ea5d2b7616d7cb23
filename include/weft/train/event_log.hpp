#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft {

/// Writes curves for TensorBoard, as one new event file in a folder. Each value is in the file when `add` returns.
class EventLog {
 public:
  /// It makes the folder if that is missing. With `resumed_after`, TensorBoard forgets what the folder's earlier files
  /// have for later steps.
  explicit EventLog(const std::string& folder, std::int64_t resumed_after = -1);

  void add(std::string_view name, double value, std::int64_t step);

 private:
  void write(std::int64_t step, const std::string& content) const;

  std::string path_;
};

}  // namespace weft
