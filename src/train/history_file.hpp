#pragma once

#include "weft/train/fit.hpp"

namespace weft::detail {

/// Replaces the file by a CSV table (RFC 4180) with a column for the epoch and for each metric.
void write_history(const std::string& path, const std::vector<Epoch>& epochs);

}  // namespace weft::detail
