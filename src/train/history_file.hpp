#pragma once

#include "weft/train/fit.hpp"

namespace weft::detail {

/// A CSV table (RFC 4180) with a column for the epoch and for each metric. A run's rows follow those of earlier runs.
class HistoryFile {
 public:
  /// Reads what the file has, and throws if that is no such table. The run that will be written may be the file's last
  /// one again, if that has at most `repeated_rows`, or with INT64_MAX any of them. It then takes that one's place.
  HistoryFile(std::string path, std::int64_t repeated_rows);

  void write(const std::vector<Epoch>& epochs);

 private:
  std::string path_;
  std::int64_t repeated_rows_;
  std::vector<std::string> columns_{"epoch"};
  std::vector<std::vector<std::string>> earlier_rows_;
};

}  // namespace weft::detail
