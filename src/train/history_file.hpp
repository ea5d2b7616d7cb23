#pragma once

#include "weft/train/fit.hpp"

namespace weft::detail {

/// A CSV table (RFC 4180) with a column for the epoch and for each metric. A run's rows follow those of earlier runs.
class HistoryFile {
 public:
  /// Reads the existing file, and throws if it is not such a table. A resumed or repeated run replaces its earlier
  /// rows. It may replace the file's last run if that has at most `repeated_rows` rows, or any run if that is
  /// INT64_MAX.
  HistoryFile(std::string path, std::int64_t repeated_rows);

  void write(const std::vector<Epoch>& epochs);

 private:
  std::string path_;
  std::int64_t repeated_rows_;
  std::vector<std::string> columns_{"epoch"};
  std::vector<std::vector<std::string>> earlier_rows_;
};

}  // namespace weft::detail
